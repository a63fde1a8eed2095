//! tests/languages/batches.rs says what these functions do.

use plimsoll_sdk::{
    Bytes, Config, Guest, Map, MapContext, Result, Source, SourceContext, Timestamp,
};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    whole: Option<i64>,
    part: f64,
    word: String,
    flag: bool,
    items: Vec<i64>,
    single: f32,
}

struct Typed;

impl Guest for Typed {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Map for Typed {
    type Record = Record;

    fn map(&self, record: Record, context: &mut MapContext) -> Result {
        let Record { whole, part, word, flag, items, single } = record;
        if word == "raw" {
            return context.emit(&Bytes(context.bytes().to_vec()));
        }
        let thousandths = ((part + f64::from(single)) * 1000.0) as i64;
        context.emit(&(whole, thousandths, word, flag, items.iter().sum::<i64>()))
    }
}

impl Source for Typed {
    type Position = i64;

    fn poll(&self, polls: &mut i64, context: &mut SourceContext) -> Result {
        for number in *polls * 10..(*polls + 1) * 10 {
            context.collect(&number, (number % 2 == 0).then(|| Timestamp::from_millis(number)))?;
        }
        context.emit_watermark(Timestamp::from_millis(*polls));
        *polls += 1;
        if *polls == 100 {
            context.end();
        }
        Ok(())
    }
}

plimsoll_sdk::export!(Typed: Map, Typed: Source);
