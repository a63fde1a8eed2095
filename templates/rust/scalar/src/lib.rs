use plimsoll_sdk::{Config, Guest, Result, Scalar};
use serde::Deserialize;

#[derive(Deserialize)]
struct Feel {
    hot_above: f64,
}

impl Guest for Feel {
    fn open(config: Config) -> Result<Self> {
        config.parse()
    }
}

impl Scalar for Feel {
    type Arguments = (Option<f64>,);
    type Output = Option<&'static str>;

    fn evaluate(&self, (celsius,): Self::Arguments) -> Result<Self::Output> {
        let is_hot = celsius.map(|celsius| celsius > self.hot_above);
        Ok(is_hot.map(|is_hot| if is_hot { "hot" } else { "mild" }))
    }
}

plimsoll_sdk::export!(Feel: Scalar);

#[test]
fn a_reading_is_hot_mild_or_not_known() -> Result {
    use plimsoll_sdk::testing::json;

    let harness = plimsoll_sdk::harness!(Feel: Scalar, json!({"hot_above": 25}))?;
    assert_eq!(harness.evaluate(json!([25.5]))?, "hot");
    assert_eq!(harness.evaluate(json!([25]))?, "mild");
    assert!(harness.evaluate(json!([null]))?.is_null());
    Ok(())
}
