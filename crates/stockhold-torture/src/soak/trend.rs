//! Whether a figure is flat: its median in the run's last third against that in the middle third.
//! The first third is the warm-up, in which tables fill to their retention.

use comfy_table::{Table, presets::ASCII_MARKDOWN};
use itertools::Itertools;

use super::sample::{Figure, Sample, Slack};

pub struct Trend {
    name: String,
    middle: f64,
    last: f64,
    slack: Slack,
}

impl Trend {
    fn new(figure: &Figure, values: &[f64]) -> Self {
        let median = |part: &[f64]| {
            part.iter().copied().sorted_by(f64::total_cmp).nth(part.len() / 2).unwrap_or_default()
        };
        let third = values.len() / 3;
        let (middle, last) = values[values.len() - 2 * third..].split_at(third);
        let Figure { name, slack, .. } = figure;
        Self { name: name.clone(), middle: median(middle), last: median(last), slack: *slack }
    }

    pub fn is_flat(&self) -> bool {
        self.last <= self.middle * (1.0 + self.slack.share) + self.slack.amount
    }
}

pub fn of(samples: &[Sample]) -> Vec<Trend> {
    let rows =
        samples.iter().map(|sample| sample.totals.iter().chain(&sample.tables).collect_vec());
    let rows = rows.collect_vec();
    let column = |index: usize| rows.iter().map(|row| row[index].value).collect_vec();
    rows[0].iter().enumerate().map(|(index, figure)| Trend::new(figure, &column(index))).collect()
}

pub fn table(trends: &[Trend]) -> Table {
    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(["Median", "Middle third", "Last third", "Flat"]);
    for trend in trends {
        let flat = if trend.is_flat() { "yes" } else { "NO" };
        table.add_row([trend.name.clone(), show(trend.middle), show(trend.last), flat.into()]);
    }
    table
}

pub fn samples_table(samples: &[Sample]) -> Table {
    let mut table = Table::new();
    let names = samples[0].totals.iter().map(|figure| figure.name.as_str());
    table.load_preset(ASCII_MARKDOWN).set_header(["Sample"].into_iter().chain(names));
    for (sample, number) in samples.iter().zip(1..) {
        let values = sample.totals.iter().map(|figure| show(figure.value));
        table.add_row([format!("{number}")].into_iter().chain(values));
    }
    table
}

fn show(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_flat(values: [f64; 9]) -> bool {
        let slack = Slack { share: 0.1, amount: 0.0 };
        Trend::new(&Figure { name: String::new(), value: 0.0, slack }, &values).is_flat()
    }

    #[test]
    fn a_warm_up_and_a_single_spike_are_flat() {
        assert!(is_flat([1.0, 5.0, 9.0, 10.0, 10.0, 10.0, 10.0, 90.0, 10.0]));
    }

    #[test]
    fn steady_growth_is_not_flat() {
        assert!(!is_flat([10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0, 17.0, 18.0]));
    }
}
