//! Gives every record the same timestamp, without looking at it.

use plimsoll_sdk::{
    Config, Extractor, FromRecord, Guest, Partition, Punctuated, Result, Timestamp,
};

struct Unread;

impl FromRecord for Unread {
    fn from_record(_: &[u8]) -> Result<Self> {
        Ok(Self)
    }
}

struct Constant;

impl Guest for Constant {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Extractor for Constant {
    type Record = Unread;

    fn timestamp(&self, _: &Unread, _: Option<Timestamp>) -> Result<Timestamp> {
        Ok(Timestamp::from_millis(1_750_000_000_000))
    }
}

impl Punctuated for Constant {
    fn watermark_after(
        &self,
        _: &Unread,
        _: Timestamp,
        _: &mut Partition,
    ) -> Result<Option<Timestamp>> {
        Ok(None)
    }
}

plimsoll_sdk::export!(Constant: Extractor + Punctuated);
