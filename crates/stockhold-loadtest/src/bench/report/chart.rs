//! The comparisons as a bar chart: a panel for each workload, each on its own scale from zero.

use itertools::Itertools;

use super::{Series, figure};
use crate::bench::options::{Design, Row};

const ROWS: [Row; 6] =
    [Row::Hot, Row::Mixed, Row::SlowCommit, Row::Shops, Row::Locations, Row::ReserveOnly];
const WIDTH: f64 = 760.0;
const MARGIN: f64 = 20.0;
const BARS_LEFT: f64 = 150.0;
const LONGEST_BAR: f64 = 520.0;
const LINE: f64 = 22.0;

pub fn draw(all: &[Series]) -> String {
    let mut y = 32.0;
    let heading = "font-size='17' font-weight='bold'";
    let mut shapes = vec![text(MARGIN, y, heading, "Successful carts a second, 256 clients")];
    y += LINE;
    let note = "Bars are medians; lines span the rounds. Each workload has its own scale.";
    shapes.push(text(MARGIN, y, "fill='#57606a'", note));
    for row in ROWS {
        // Those left out are no designs that a shop could choose instead.
        let shown = |series: &&Series| {
            series.row == row
                && !matches!(
                    series.design,
                    Design::NoEvents | Design::NoTelemetry | Design::NoDatabase
                )
        };
        let panel = all.iter().filter(shown).collect_vec();
        let Some(highest) = panel.iter().map(|series| series.spread().1).reduce(f64::max) else {
            continue;
        };
        y += LINE * 1.6;
        shapes.push(text(MARGIN, y, "font-weight='bold'", &row.title()));
        for series in panel {
            y += LINE;
            shapes.push(bar(series, y, LONGEST_BAR / highest.max(1.0)));
        }
    }
    let height = y + MARGIN;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height:.0}' \
         viewBox='0 0 {WIDTH} {height:.0}' font-family='Helvetica, Arial, sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{}\n</svg>\n",
        shapes.join("\n")
    )
}

fn bar(series: &Series, y: f64, scale: f64) -> String {
    let colour = if series.design == Design::Stockhold { "#1f6feb" } else { "#afb8c1" };
    let (low, high) = series.spread();
    let [low, high] = [low, high].map(|rate| BARS_LEFT + rate * scale);
    format!(
        "{}<rect x='{BARS_LEFT}' y='{:.1}' width='{:.1}' height='16' fill='{colour}'/>\
         <path d='M{low:.1} {:.1}H{high:.1}' stroke='black' stroke-width='1.5'/>{}",
        text(BARS_LEFT - 8.0, y, "text-anchor='end'", series.design.title()),
        y - 12.5,
        series.rate() * scale,
        y - 4.5,
        text(high + 6.0, y, "", &figure(series.rate())),
    )
}

/// `content` is always this program's own, and has no markup.
fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' {attributes}>{content}</text>")
}
