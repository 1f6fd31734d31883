//! Where the counters are.

use std::str::FromStr;

use stockhold_core::ShopId;

const SHOP: &str = "{shop}";
const SKU: &str = "{sku}";

/// A key such as `stock:{shop}:{sku}`. All else in it, braces included, stands for itself.
#[derive(Clone, Debug)]
pub struct KeyTemplate {
    before: String,
    after: String,
}

impl FromStr for KeyTemplate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (before, after) = text
            .split_once(SKU)
            .filter(|(_, after)| !after.contains(SKU))
            .ok_or("must have {sku} exactly once, as in stock:{shop}:{sku}")?;
        if before.starts_with("stockhold:") {
            return Err("must not start with stockhold:, where Stockhold keeps its own keys");
        }
        // Otherwise shop 1's SKU 23 and shop 12's SKU 3 would share a counter.
        let only_digits = |between: &str| between.bytes().all(|byte| byte.is_ascii_digit());
        if before.rsplit_once(SHOP).is_some_and(|(_, between)| only_digits(between))
            || after.split_once(SHOP).is_some_and(|(between, _)| only_digits(between))
        {
            return Err("must have something other than digits between {shop} and {sku}");
        }
        Ok(Self { before: before.to_owned(), after: after.to_owned() })
    }
}

impl KeyTemplate {
    /// The text on either side of a SKU. The SKU itself is never searched for placeholders.
    pub(crate) fn around_sku(&self, shop: ShopId) -> (String, String) {
        let shop = shop.0.to_string();
        (self.before.replace(SHOP, &shop), self.after.replace(SHOP, &shop))
    }

    pub(crate) fn names_the_shop(&self) -> bool {
        self.before.contains(SHOP) || self.after.contains(SHOP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_braces_stand_for_themselves() {
        let keys: KeyTemplate = "inv:{{shop}}:{sku}:{free}".parse().unwrap();
        assert_eq!(keys.around_sku(ShopId(7)), ("inv:{7}:".into(), ":{free}".into()));
    }

    #[test]
    fn a_template_under_which_two_skus_could_share_a_key_is_refused() {
        for text in
            ["stock:{shop}", "{sku}:{sku}", "{shop}{sku}", "{sku}0{shop}", "stockhold:{sku}"]
        {
            assert!(text.parse::<KeyTemplate>().is_err(), "{text}");
        }
    }
}
