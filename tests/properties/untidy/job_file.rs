//! A job file, whose records have no declared types.

use super::Setting;
use super::expressions::Scope;
use super::input::Source;
use super::queries::{Queries, Relation};
use super::types::{Column, Family, Type};

/// The main output of a step.
#[derive(Clone)]
struct Stream {
    name: String,
    columns: Vec<Column>,
    has_watermarks: bool,
    /// Its records are still the source's, with the fields that the guests read.
    is_original: bool,
    /// It may have many more records than the input, so another join would take too long.
    is_multiplied: bool,
}

struct JobFile<'a> {
    setting: &'a Setting,
    text: String,
    streams: Vec<Stream>,
    /// Outputs that nothing reads yet.
    unread: Vec<String>,
    side_outputs: Vec<String>,
}

pub fn draw(setting: &Setting, sources: &[Source]) -> String {
    let dice = &setting.dice;
    let mut job = JobFile {
        setting,
        text: dice.maybe(0.3, "time_format = 'millis'\n"),
        streams: Vec::new(),
        unread: Vec::new(),
        side_outputs: Vec::new(),
    };
    if setting.has_functions {
        job.text += "functions.band = { component = 'GUESTS/band.wasm' }\n";
        job.text +=
            "functions.probe = { component = 'GUESTS/sampler.wasm', config = { prefix = '>' } }\n";
    }
    sources.iter().for_each(|source| job.source(source));
    for _ in 0..dice.pick(&[1, 1, 1, 2, 2, 3, 4, 5]) {
        let input = job.input(|_| true);
        let stream = match dice.below(if setting.has_guests { 16 } else { 10 }) {
            0..=2 => job.sql(&input),
            3..=5 if input.has_watermarks => job.window(&input),
            6 | 7 if input.has_watermarks && !input.is_multiplied => job.join(&input),
            10.. if input.is_original => job.guest(&input),
            _ => job.map(&input, dice.chance(0.3)),
        };
        job.streams.push(stream);
    }
    job.sinks();
    job.text
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

impl JobFile<'_> {
    fn step(&mut self, name: &str, keys: &str, side_outputs: &[&str]) {
        let section = if name.starts_with("in") { "sources" } else { "operators" };
        self.text += &format!("\n[{section}.{name}]\n{keys}\n");
        if self.setting.skips {
            self.text += "on_error = 'skip'\n";
            self.side_outputs.push(format!("{name}.errors"));
        }
        self.side_outputs.extend(side_outputs.iter().map(|output| format!("{name}.{output}")));
        self.unread.push(name.into());
    }

    /// The stream's name as a TOML value.
    fn read(&mut self, stream: &Stream) -> String {
        self.unread.retain(|name| *name != stream.name);
        quoted(&stream.name)
    }

    /// The stream, or now and then its union with another.
    fn read_with_others(&mut self, stream: &Stream) -> String {
        let other = self.input(|other| other.has_watermarks == stream.has_watermarks);
        if other.name == stream.name || other.is_multiplied || self.setting.dice.chance(0.6) {
            return self.read(stream);
        }
        format!("[{}, {}]", self.read(stream), self.read(&other))
    }

    fn input(&self, fits: impl Fn(&Stream) -> bool) -> Stream {
        self.setting
            .dice
            .pick(&self.streams.iter().filter(|each| fits(each)).collect::<Vec<_>>())
            .clone()
    }

    fn duration(&self, records: i64) -> String {
        format!("'{}ms'", records * self.setting.pace)
    }

    fn source(&mut self, source: &Source) {
        let (setting, dice) = (self.setting, &self.setting.dice);
        let arrival = if setting.is_replay { "\narrival = 'at'" } else { "" };
        self.step(
            &source.name,
            &format!("type = 'file'\npath = '{}'{arrival}", source.glob()),
            &[],
        );
        let mut stream = Stream {
            name: source.name.clone(),
            columns: source.columns.clone(),
            has_watermarks: false,
            is_original: true,
            is_multiplied: false,
        };
        if dice.chance(0.1) {
            return self.streams.push(stream);
        }
        if dice.chance(0.2) {
            stream = self.map(&stream, true);
        }
        let delay = source.disorder / dice.pick(&[1, 1, 2]);
        let mut keys = format!("type = 'timestamps'\ninput = {}\n", self.read(&stream));
        keys += &match dice.below(8) {
            0 | 1 if setting.has_guests => format!(
                "component = 'GUESTS/probe-extractor.wasm'\nconfig.lag = {delay}\nwatermarks = '{}'",
                dice.word("periodic|punctuated|hybrid")
            ),
            2 => "field = 'ts'\nwatermarks = 'ascending'".into(),
            _ => format!("field = 'ts'\nwatermarks = 'bounded'\nmax_delay = '{delay}ms'"),
        };
        let drops = dice.chance(0.12);
        keys += if drops { "\nbehind = 'drop'" } else { "" };
        keys += &dice.maybe(0.08, format!("\nmax_ahead = {}", self.duration(25)));
        if setting.is_replay {
            keys += &format!("\ninterval = {}", self.duration(dice.pick(&[1, 5])));
            keys += &dice.maybe(0.3, format!("\nidle_after = {}", self.duration(10)));
        }
        let name = setting.name("timed");
        self.step(&name, &keys, if drops { &["late"] } else { &[] });
        self.streams.push(Stream { name, has_watermarks: true, ..stream });
    }

    fn map(&mut self, input: &Stream, keeps_fields: bool) -> Stream {
        let (setting, dice) = (self.setting, &self.setting.dice);
        let (name, scope) = (setting.name("map"), Scope::new(setting, &input.columns));
        let mut keys = format!("type = 'map'\ninput = {}", self.read(input));
        let only_filters = keeps_fields && dice.chance(0.5);
        if only_filters || dice.chance(0.4) {
            keys += &format!("\nwhere = {}", quoted(&scope.filter()));
        }
        let mut columns = if keeps_fields { input.columns.clone() } else { Vec::new() };
        if !only_filters {
            keys += if keeps_fields { "\nselect.'*' = '*'" } else { "" };
            let mut values = dice.several(1..=6, || scope.value());
            values.insert(0, scope.key());
            for (index, (sql, ty)) in values.into_iter().enumerate() {
                // A result may take the place of one of the record's own fields.
                let field =
                    if index == 1 && dice.chance(0.2) { "w".into() } else { setting.name("c") };
                keys += &format!("\nselect.{field} = {}", quoted(&sql));
                columns.retain(|column| column.path[0] != field);
                columns.push(Column { is_key: index == 0, ..Column::new(field, ty) });
            }
        }
        self.step(&name, &keys, &[]);
        Stream { name, columns, is_original: input.is_original && keeps_fields, ..input.clone() }
    }

    fn sql(&mut self, input: &Stream) -> Stream {
        let (setting, name) = (self.setting, self.setting.name("sql"));
        let other = self.input(|other| other.has_watermarks == input.has_watermarks);
        let rowtime = input.has_watermarks.then(|| setting.name("t"));
        let table = |stream: &Stream| {
            let mut columns = stream.columns.clone();
            columns.extend(rowtime.iter().map(|name| Column::new(name, Type::TIMESTAMP)));
            let Stream { name, is_multiplied, .. } = stream.clone();
            Relation { sql: name, columns, rowtime: rowtime.clone(), is_multiplied }
        };
        let mut queries = Queries::new(setting, vec![table(input), table(&other)]);
        let result = queries.query();
        let views: Vec<_> =
            queries.views.iter().map(|(name, query)| format!("{name} AS {query}")).collect();
        let with =
            if views.is_empty() { String::new() } else { format!("WITH {}\n", views.join(",\n")) };
        let query = with + result.query();
        let is_named = |stream: &&Stream| {
            query.split(|c: char| !c.is_alphanumeric()).any(|word| word == stream.name)
        };
        let mut inputs: Vec<_> =
            [input, &other].into_iter().filter(is_named).map(|each| self.read(each)).collect();
        inputs.dedup();
        let mut keys =
            format!("type = 'sql'\ninput = [{}]\nquery = '''\n{query}\n'''", inputs.join(", "));
        keys.extend(rowtime.map(|name| format!("\nrowtime = '{name}'")));
        // Only a query that holds rows back has late ones.
        let has_late = ["GROUP BY", "JOIN", "ROW_NUMBER"].iter().any(|word| query.contains(word));
        self.step(&name, &keys, if has_late { &["late"] } else { &[] });
        Stream {
            name,
            columns: result.columns,
            has_watermarks: input.has_watermarks,
            is_original: false,
            is_multiplied: result.is_multiplied,
        }
    }

    /// Mostly fields with few values, and now and then any.
    fn key(&self, input: &Stream, fewest: i64) -> Vec<Column> {
        let dice = &self.setting.dice;
        let all: Vec<_> = input.columns.iter().flat_map(Column::with_members).collect();
        let all: Vec<_> =
            all.into_iter().filter(|each| !each.path[0].starts_with("window_")).collect();
        let keys: Vec<_> = all.iter().filter(|each| each.is_key).cloned().collect();
        let most = dice.pick(&[1, 1, 2, 3]);
        dice.some(fewest..=most, if keys.is_empty() || dice.chance(0.1) { &all } else { &keys })
    }

    fn shape(&self, most_records: i64) -> String {
        let dice = &self.setting.dice;
        let size = dice.pick(&[4, 12, 40, 200]).min(most_records);
        let offset = dice.maybe(0.2, format!("\noffset = {}", self.duration(1)));
        let shape = match dice.below(4) {
            0 => format!("window = 'session'\ngap = {}", self.duration((size / 6).max(1))),
            1 => {
                let slide = self.duration(dice.pick(&[size / 2, size / 4, size / 3 + 1, size + 2]));
                format!(
                    "window = 'sliding'\nsize = {}\nslide = {slide}{offset}",
                    self.duration(size)
                )
            }
            _ => format!("window = 'tumbling'\nsize = {}{offset}", self.duration(size)),
        };
        shape
            + &dice
                .maybe(0.3, format!("\nallowed_lateness = {}", self.duration(dice.pick(&[3, 60]))))
    }

    fn window(&mut self, input: &Stream) -> Stream {
        let (setting, dice) = (self.setting, &self.setting.dice);
        let (name, key) = (setting.name("window"), self.key(input, i64::from(dice.chance(0.8))));
        let mut keys = format!(
            "type = 'window'\ninput = {}\n{}",
            self.read_with_others(input),
            self.shape(200)
        );
        if !key.is_empty() {
            keys += &format!("\nkey = {}", listed(&key));
        }
        if setting.is_replay {
            keys += &dice.maybe(0.4, format!("\nearly = {}", self.duration(7)));
        }
        let mut columns: Vec<_> =
            key.iter().map(|each| Column::key(each.dotted(), each.ty.clone())).collect();
        let fields: Vec<_> = input.columns.iter().flat_map(Column::with_members).collect();
        let is_number = |each: &&Column| {
            matches!(each.ty.family(), Some(Family::Integer | Family::Number | Family::Boolean))
        };
        let numbers: Vec<_> = fields.iter().filter(is_number).cloned().collect();
        for _ in 0..dice.within(1..=7) {
            let (function, field) = (dice.word("sum|sum|min|max|avg"), dice.pick(&fields));
            let (call, ty) = match dice.below(11) {
                0..=4 if !numbers.is_empty() => {
                    (format!("{function}({})", dice.pick(&numbers).dotted()), Type::Double)
                }
                5 => ("timing".into(), Type::Text),
                6 | 7 => (
                    format!("{}({})", dice.word("count|count_distinct"), field.dotted()),
                    Type::BIGINT,
                ),
                8 | 9 => (format!("{}({})", dice.word("first|last"), field.dotted()), field.ty),
                _ => ("count".into(), Type::BIGINT),
            };
            let column = Column::new(setting.name("c"), ty);
            keys += &format!("\naggregate.{} = {}", column.dotted(), quoted(&call));
            columns.push(column);
        }
        self.step(&name, &keys, &["late"]);
        Stream { name, columns, has_watermarks: true, is_original: false, is_multiplied: false }
    }

    fn sides(&mut self, left: &Stream, right: &Stream) -> String {
        let first = self.key(left, 1);
        let is_like = |second: &Vec<Column>| {
            first.iter().map(|each| each.ty.family()).eq(second.iter().map(|each| each.ty.family()))
        };
        let second = (0..20).map(|_| self.key(right, 1)).find(is_like).unwrap_or(first.clone());
        let [first, second] = [first, second].map(|key| listed(&key));
        let (left, right) = (self.read(left), self.read(right));
        format!("left = {left}\nright = {right}\nleft_key = {first}\nright_key = {second}")
    }

    fn join(&mut self, left: &Stream) -> Stream {
        let (dice, name) = (&self.setting.dice, self.setting.name("join"));
        let right = self.input(|other| other.has_watermarks && !other.is_multiplied);
        let (lower, upper) = dice.pick(&[(-4, 4), (0, 8), (-8, 0), (2, 7), (-9, -1), (0, 0)]);
        let bounds = match dice.chance(0.6) {
            true => format!("between = [{}, {}]", self.duration(lower), self.duration(upper)),
            false => self.shape(12),
        };
        let keys = format!("type = 'join'\n{}\n{bounds}", self.sides(left, &right));
        self.step(&name, &keys, &["late", "unmatched_left", "unmatched_right"]);
        let sides = [("left", left), ("right", &right)].into_iter();
        let columns = sides
            .flat_map(|(side, stream)| stream.columns.iter().map(move |each| each.under(side)));
        Stream {
            name,
            columns: columns.collect(),
            has_watermarks: true,
            is_original: false,
            is_multiplied: true,
        }
    }

    fn guest(&mut self, input: &Stream) -> Stream {
        let (dice, name) = (&self.setting.dice, self.setting.name("guest"));
        let keyed =
            format!("input = {}\nkey = {}", quoted(&input.name), listed(&self.key(input, 1)));
        self.read(input);
        let counts = |names: [&str; 2]| names.map(|name| Column::new(name, Type::BIGINT)).to_vec();
        let (keys, side_outputs, columns): (_, &[_], _) = match dice.below(6) {
            0 | 1 if input.has_watermarks => {
                let ttl = dice.maybe(0.3, format!("\nstate_ttl = {}", self.duration(15)));
                let component = "component = 'GUESTS/probe-process.wasm'\noutputs = ['side']";
                (
                    format!("type = 'process'\n{keyed}\n{component}{ttl}"),
                    &["side"],
                    counts(["count", "watermark"]),
                )
            }
            2 | 3 if input.has_watermarks => {
                let kind = dice.word("aggregate|window");
                let keyed = format!("input = {}\nkey = 'k'", quoted(&input.name));
                let component = format!("component = 'GUESTS/sampler.wasm'\nkind = '{kind}'");
                (
                    format!("type = 'window'\n{keyed}\n{}\n{component}", self.shape(40)),
                    &["late"],
                    counts(["n", "total"]),
                )
            }
            // It writes the clock, so only a replay gives the same bytes.
            4 | 5 if input.has_watermarks && self.setting.is_replay => {
                let right = self.input(|other| other.has_watermarks && other.is_original);
                let sides = self.sides(input, &right);
                self.step(
                    &name,
                    &format!("type = 'process'\n{sides}\ncomponent = 'GUESTS/toolbox.wasm'"),
                    &[],
                );
                // Its records are arrays, which only a sink can read.
                return input.clone();
            }
            _ => {
                let input_name = quoted(&input.name);
                self.step(
                    &name,
                    &format!(
                        "type = 'map'\ninput = {input_name}\ncomponent = 'GUESTS/toolbox.wasm'"
                    ),
                    &[],
                );
                return Stream { name, ..input.clone() };
            }
        };
        self.step(&name, &keys, side_outputs);
        Stream { name, columns, is_original: false, ..input.clone() }
    }

    fn sinks(&mut self) {
        let dice = &self.setting.dice;
        let mut inputs: Vec<_> = self.unread.iter().map(|name| vec![name.clone()]).collect();
        if dice.chance(0.3) {
            inputs.push(vec![self.input(|_| true).name]);
        }
        // Side outputs go beside results, which shows their place in the order, or apart.
        let mut apart = Vec::new();
        let share = dice.pick(&[0.0, 0.5, 1.0, 1.0]);
        for output in self.side_outputs.iter().filter(|_| dice.chance(share)) {
            let sink = dice.below(2 * inputs.len());
            inputs.get_mut(sink).unwrap_or(&mut apart).push(output.clone());
        }
        inputs.extend((!apart.is_empty()).then_some(apart));
        for input in inputs {
            let name = self.setting.name("out");
            let stream = self.streams.iter().find(|stream| input == [&*stream.name]);
            let keys = match (dice.below(5), stream) {
                (0 | 1, Some(stream)) => {
                    let mut names: Vec<_> = stream.columns.iter().map(Column::dotted).collect();
                    names.retain(|name| name.len() < 12);
                    let is_listed = !names.is_empty() && (stream.is_original || dice.chance(0.5));
                    let columns =
                        if is_listed { format!("\ncolumns = {names:?}") } else { String::new() };
                    format!("path = '{name}.{}'{columns}", dice.word("csv|csv|tsv"))
                }
                (2 | 3, _) => format!("path = '{name}.jsonl'\ntrace = true"),
                _ => format!("path = '{name}.jsonl'"),
            };
            self.text += &format!("\n[sinks.{name}]\ntype = 'file'\ninput = {input:?}\n{keys}\n");
        }
    }
}

fn listed(key: &[Column]) -> String {
    match key {
        [only] => quoted(&only.dotted()),
        _ => serde_json::to_string(&key.iter().map(Column::dotted).collect::<Vec<_>>()).unwrap(),
    }
}
