//! Rewrites a pattern from Java's syntax to that of the `regex` crate. The two look alike and differ in
//! meaning: Java's classes and `(?i)` know only ASCII unless `(?U)` or `(?u)` is set.

use std::ops::RangeInclusive;

/// Each with its members in ASCII.
const NAMED_CLASSES: [(&str, &str); 13] = [
    ("Lower", "a-z"),
    ("Upper", "A-Z"),
    ("ASCII", "[:ascii:]"),
    ("Alpha", "[:alpha:]"),
    ("Digit", "[:digit:]"),
    ("Alnum", "[:alnum:]"),
    ("Punct", "[:punct:]"),
    ("Graph", "[:graph:]"),
    ("Print", "[:print:]"),
    ("Blank", "[:blank:]"),
    ("Cntrl", "[:cntrl:]"),
    ("XDigit", "[:xdigit:]"),
    ("Space", "[:space:]"),
];
const HORIZONTAL_SPACE: &str = r" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000";
const VERTICAL_SPACE: &str = r"\n-\r\x85\u2028\u2029";
const DEEPEST_CLASS: usize = 50;

type Outcome<T> = Result<T, String>;

struct Translator<'a> {
    rest: &'a str,
    /// The letters of the flags that are set.
    flags: String,
    /// Whether it is between `\Q` and `\E`.
    is_quoting: bool,
}

enum Token {
    /// A character that stands for itself, because of an escape.
    Literal(char),
    Bare(char),
    /// These two are translated already.
    Class(String),
    Other(String),
    /// `\Z`.
    End,
}

/// `dollar` is what `$` and `\Z` become.
pub(super) fn translate(pattern: &str, dollar: &str) -> Outcome<String> {
    let mut this = Translator { rest: pattern, flags: String::new(), is_quoting: false };
    let (mut out, mut outer_flags) = (String::new(), Vec::new());
    while let Some(token) = this.token()? {
        out += &match token {
            Token::Bare('(') => this.group(&mut outer_flags)?,
            Token::Bare(')') => {
                this.flags = outer_flags.pop().unwrap_or_default();
                ")".into()
            }
            Token::Bare('[') => this.class(0).map(|class| this.folded(class))?,
            Token::Bare('.') if this.has('s') => "(?s:.)".into(),
            Token::Bare('.') => r"[^\n\r\x85\u2028\u2029]".into(),
            Token::Bare(anchor @ ('^' | '$')) if this.has('m') => format!("(?mR:{anchor})"),
            Token::Bare('$') | Token::End => dollar.into(),
            Token::Bare(sign @ ('^' | '|')) => sign.into(),
            Token::Bare(sign @ ('*' | '+' | '?' | '{')) => {
                let quantifier =
                    if sign == '{' { format!("{{{}}}", this.until('}')?) } else { sign.into() };
                if this.rest.starts_with('+') {
                    return Err(format!("`{quantifier}+` is possessive"));
                }
                quantifier
            }
            Token::Bare(own) | Token::Literal(own) => {
                this.folded(format!("[{}]", this.range(own..=own)))
            }
            Token::Class(text) | Token::Other(text) => text,
        };
    }
    Ok(out)
}

impl<'a> Translator<'a> {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|first| self.rest = &self.rest[first.len_utf8()..])
    }

    fn until(&mut self, end: char) -> Outcome<&'a str> {
        let (inside, rest) = self.rest.split_once(end).ok_or(format!("a `{end}` is missing"))?;
        self.rest = rest;
        Ok(inside)
    }

    fn token(&mut self) -> Outcome<Option<Token>> {
        loop {
            if self.take(if self.is_quoting { r"\E" } else { r"\Q" }) {
                self.is_quoting ^= true;
                continue;
            }
            return Ok(Some(match self.next() {
                None => return Ok(None),
                Some(own) if self.is_quoting => Token::Literal(own),
                Some(' ' | '\t'..='\r') if self.has('x') => continue,
                Some('#') if self.has('x') => {
                    self.rest = self.rest.split_once('\n').unwrap_or_default().1;
                    continue;
                }
                Some('\\') => self.escape()?,
                Some(own) => Token::Bare(own),
            }));
        }
    }

    fn escape(&mut self) -> Outcome<Token> {
        let letter = self.next().ok_or("it ends in a backslash")?;
        let not = if letter.is_ascii_uppercase() { "^" } else { "" };
        let class = |members: &str| Ok(Token::Class(format!("[{not}{members}]")));
        let code = match letter {
            'w' | 'W' | 'd' | 'D' | 's' | 'S' if self.has('U') => {
                return Ok(Token::Class(format!(r"\{letter}")));
            }
            'w' | 'W' => return class("[:word:]"),
            'd' | 'D' => return class("[:digit:]"),
            's' | 'S' => return class("[:space:]"),
            'h' | 'H' => return class(HORIZONTAL_SPACE),
            'v' | 'V' => return class(VERTICAL_SPACE),
            'p' | 'P' => {
                let name = if self.take("{") {
                    self.until('}')?.into()
                } else {
                    String::from_iter(self.next())
                };
                return match NAMED_CLASSES
                    .iter()
                    .find(|(known, _)| *known == name && !self.has('U'))
                {
                    Some(("Lower" | "Upper", _)) if self.has('i') => class("[:alpha:]"),
                    Some((_, members)) => class(members),
                    None => class(&format!(r"\p{{{name}}}")),
                };
            }
            'b' | 'B' if !self.has('U') => return Ok(Token::Other(format!(r"(?-u:\{letter})"))),
            'b' | 'B' | 'A' | 'z' => return Ok(Token::Other(format!(r"(?:\{letter})"))),
            'Z' => return Ok(Token::End),
            'R' => return Ok(Token::Other(format!(r"(?:\r\n|[{VERTICAL_SPACE}])"))),
            't' => Some(9),
            'n' => Some(10),
            'f' => Some(12),
            'r' => Some(13),
            'a' => Some(7),
            'e' => Some(27),
            'c' => self.next().map(|own| u32::from(own) ^ 64),
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                let digits =
                    self.rest.bytes().take(most).take_while(|byte| matches!(byte, b'0'..=b'7'));
                self.number(digits.count(), 8)
            }
            'x' if self.take("{") => u32::from_str_radix(self.until('}')?, 16).ok(),
            'x' => self.number(2, 16),
            'u' => match self.number(4, 16) {
                Some(high @ 0xd800..0xdc00) if self.take(r"\u") => {
                    self.number(4, 16).map(|low| 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff))
                }
                code => code,
            },
            '1'..='9' | 'k' => return Err(format!(r"`\{letter}` is a back-reference")),
            _ if letter.is_ascii_alphabetic() => {
                return Err(format!(r"`\{letter}` is not supported"));
            }
            _ => Some(letter.into()),
        };
        code.and_then(char::from_u32)
            .map(Token::Literal)
            .ok_or(format!(r"`\{letter}` names no character"))
    }

    fn number(&mut self, digits: usize, radix: u32) -> Option<u32> {
        let (number, rest) = self.rest.split_at_checked(digits)?;
        self.rest = rest;
        u32::from_str_radix(number, radix).ok()
    }

    /// After `(`. Flags are applied here, so none is passed on.
    fn group(&mut self, outer_flags: &mut Vec<String>) -> Outcome<String> {
        outer_flags.push(self.flags.clone());
        if ["?=", "?!", "?<=", "?<!", "?>"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("it has look-around or an atomic group".into());
        }
        if self.take("?<") || self.take("?P<") {
            return self.until('>').map(|_| "(".into());
        }
        if !self.take("?") {
            return Ok("(".into());
        }
        let mut sets = true;
        loop {
            match self.next().ok_or("a `)` is missing")? {
                ':' => return Ok("(?:".into()),
                ')' => return Ok(outer_flags.pop().map(|_| String::new()).unwrap_or_default()),
                '-' => sets = false,
                flag @ ('i' | 'm' | 's' | 'u' | 'x' | 'U') => {
                    self.flags.retain(|own| own != flag);
                    self.flags.extend(sets.then_some(flag));
                }
                flag => return Err(format!("the flag `{flag}` is not supported")),
            }
        }
    }

    /// After `[`.
    fn class(&mut self, depth: usize) -> Outcome<String> {
        if depth > DEEPEST_CLASS {
            return Err("its classes are nested too deeply".into());
        }
        let name = self.rest.strip_prefix(':').and_then(|rest| Some(rest.split_once(":]")?.0));
        if let Some((name, _)) =
            NAMED_CLASSES.iter().find(|(known, _)| depth > 0 && name == Some(&known.to_lowercase()))
        {
            return Err(format!(r"Java writes that class as `\p{{{name}}}`"));
        }
        let (not, mut members) = (if self.take("^") { "^" } else { "" }, String::new());
        loop {
            members += &match self.token()?.ok_or("a `]` is missing")? {
                Token::Bare(']') if !members.is_empty() => return Ok(format!("[{not}{members}]")),
                Token::Bare('[') => self.class(depth + 1)?,
                Token::Bare('&') if self.take("&") => "&&".into(),
                Token::Bare(first) | Token::Literal(first) => {
                    let is_range = !self.is_quoting
                        && !self.rest.starts_with("-]")
                        && !self.rest.starts_with("-[")
                        && self.take("-");
                    match if is_range { self.token()? } else { Some(Token::Literal(first)) } {
                        Some(Token::Bare(last) | Token::Literal(last)) if first <= last => {
                            self.range(first..=last)
                        }
                        _ => return Err(format!("the range from `{first}` has no fitting end")),
                    }
                }
                Token::Class(class) => class,
                Token::Other(_) | Token::End => {
                    return Err("a class can hold only characters".into());
                }
            };
        }
    }

    /// As members of a class.
    fn range(&self, range: RangeInclusive<char>) -> String {
        let mut members =
            format!(r"\x{{{:x}}}-\x{{{:x}}}", u32::from(*range.start()), u32::from(*range.end()));
        let letters =
            ('A'..='Z').chain('a'..='z').filter(|letter| self.has('i') && range.contains(letter));
        members.extend(letters.map(|letter| char::from(letter as u8 ^ 32)));
        members
    }

    fn folded(&self, class: String) -> String {
        if self.has('i') && (self.has('u') || self.has('U')) {
            format!("(?i:{class})")
        } else {
            class
        }
    }
}
