//! `band(x)` is "low" below 10, "mid" below 100, and otherwise "high". NULL gives NULL.

use plimsoll_sdk::{Config, Guest, Result, Scalar};

struct Band;

impl Guest for Band {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Scalar for Band {
    type Arguments = (Option<f64>,);
    type Output = Option<&'static str>;

    fn evaluate(&self, (x,): Self::Arguments) -> Result<Self::Output> {
        Ok(x.map(|x| match x {
            ..10.0 => "low",
            ..100.0 => "mid",
            _ => "high",
        }))
    }
}

plimsoll_sdk::export!(Band: Scalar);
