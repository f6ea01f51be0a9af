//! Draws one metric of a table, as SVG that can stand alone.

use std::fmt::Write;

use pqdns_crypto::Class;

use super::page::escape;
use super::{Row, Table, class_name, number};

const CLASSES: [Class; 3] = [Class::Classical, Class::Hybrid, Class::PostQuantum];

/// Told apart with any common colour blindness.
const COLOURS: [&str; 3] = ["#0072b2", "#e69f00", "#009e73"];

const WIDTH: f64 = 620.0;
const TOP: f64 = 52.0;
const LINE: f64 = 16.0;
const LETTER: f64 = 6.7;

/// Beyond this ratio of the largest to the smallest, the scale is logarithmic.
const LINEAR_RANGE: f64 = 40.0;

type Points<'a> = Vec<(&'a Row, f64)>;

/// `None` if no row has the metric, or there is nothing to rank.
pub(super) fn draw(table: &Table, metric: &str) -> Option<String> {
    let heading = table.rows.iter().find_map(|row| row.get(metric))?.heading();
    let points: Points =
        table.rows.iter().filter_map(|row| Some((row, row.get(metric)?.value))).collect();
    if points.iter().all(|&(row, value)| value == 0.0 && row.at.is_none()) {
        return None;
    }
    let mut body = String::new();
    let height = if points[0].0.at.is_some() {
        over_time(&points, &mut body)
    } else {
        ranking(points, &mut body)
    };
    let title = escape(&format!("{}, {heading}", table.title()));
    Some(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="11" fill="#1c2128"><title>{title}</title><rect width="100%" height="100%" fill="#fff"/><text x="4" y="15" font-size="13" font-weight="bold">{title}</text>
{body}</svg>
"##
    ))
}

fn text(svg: &mut String, (x, y): (f64, f64), anchor: &str, words: &str) {
    let _ = writeln!(
        svg,
        r#"<text x="{x:.0}" y="{:.0}" text-anchor="{anchor}">{}</text>"#,
        y + 4.0,
        escape(words)
    );
}

fn line(svg: &mut String, points: &[(f64, f64)], colour: &str, width: u8) {
    let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    let _ = writeln!(
        svg,
        r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#,
        points.join(" ")
    );
}

fn dot(svg: &mut String, (x, y): (f64, f64), colour: &str) {
    let _ = writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" fill="{colour}"/>"#);
}

fn legend<'a>(svg: &mut String, names: impl Iterator<Item = (&'a str, &'a str)>) {
    let mut x = 8.0;
    for (name, colour) in names {
        dot(svg, (x, 32.0), colour);
        text(svg, (x + 8.0, 32.0), "start", name);
        x += 28.0 + LETTER * name.len() as f64;
    }
}

/// Round values from zero to `most` or a little more.
fn linear_ticks(most: f64) -> Vec<f64> {
    let most = most.max(1.0);
    let power = 10_f64.powf((most / 4.0).log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power * 4.0 >= most).unwrap_or(10.0)
            * power;
    (0..=(most / step).ceil() as u32).map(|index| f64::from(index) * step).collect()
}

/// From the least to the most. A logarithmic scale has dots, since the length of a bar would
/// mislead.
fn ranking(mut points: Points, svg: &mut String) -> f64 {
    points.sort_by(|one, other| one.1.total_cmp(&other.1));
    let least = points[0].1;
    let most = points[points.len() - 1].1;
    let is_logarithmic = least > 0.0 && most > least * LINEAR_RANGE;
    let ticks = match is_logarithmic {
        true => (least.log10().floor() as i32..=most.log10().ceil() as i32)
            .map(|power| 10_f64.powi(power))
            .collect(),
        false => linear_ticks(most),
    };
    let scale = |value: f64| if is_logarithmic { value.log10() } else { value };
    let longest = points.iter().map(|(row, _)| row.algorithm.len()).max().unwrap_or(0);
    let left = (12.0 + LETTER * longest as f64).min(WIDTH - 200.0);
    let bottom = TOP + LINE * points.len() as f64;
    let first = scale(ticks[0]);
    let last = scale(ticks[ticks.len() - 1]);
    let x = |value| left + (WIDTH - 56.0 - left) * (scale(value) - first) / (last - first);

    let colours = || CLASSES.into_iter().zip(COLOURS);
    legend(
        svg,
        colours()
            .filter(|(class, _)| points.iter().any(|(row, _)| row.class == *class))
            .map(|(class, colour)| (class_name(class), colour)),
    );
    if is_logarithmic {
        text(svg, (WIDTH - 4.0, 32.0), "end", "logarithmic scale");
    }
    for &tick in &ticks {
        line(svg, &[(x(tick), TOP - 8.0), (x(tick), bottom - 6.0)], "#dde", 1);
        text(svg, (x(tick), bottom + 2.0), "middle", &number(tick));
    }
    for (index, &(row, value)) in points.iter().enumerate() {
        let y = TOP + LINE * index as f64;
        let colour =
            colours().find(|(class, _)| *class == row.class).map_or("", |(_, colour)| colour);
        text(svg, (left - 6.0, y), "end", &row.algorithm);
        if is_logarithmic {
            line(svg, &[(left, y), (x(value), y)], "#dde", 1);
            dot(svg, (x(value), y), colour);
        } else {
            line(svg, &[(left, y), (x(value), y)], colour, 10);
        }
        text(svg, (x(value) + 7.0, y), "start", &number(value));
    }
    bottom + LINE
}

/// A line for each algorithm.
fn over_time(points: &Points, svg: &mut String) -> f64 {
    let left = 52.0;
    let bottom = TOP + 160.0;
    let seconds = |row: &Row| row.at.unwrap_or_default().as_secs_f64();
    let end = points.iter().map(|(row, _)| seconds(row)).fold(0.0, f64::max);
    let ticks = linear_ticks(points.iter().map(|&(_, value)| value).fold(0.0, f64::max));
    let x = |row| left + (WIDTH - 24.0 - left) * seconds(row) / end;
    let y = |value| bottom - (bottom - TOP) * value / ticks[ticks.len() - 1];
    for &tick in &ticks {
        line(svg, &[(left, y(tick)), (WIDTH - 24.0, y(tick))], "#dde", 1);
        text(svg, (left - 6.0, y(tick)), "end", &number(tick));
    }
    let all = || points.chunk_by(|one, other| one.0.algorithm == other.0.algorithm).zip(COLOURS);
    legend(svg, all().map(|(series, colour)| (series[0].0.algorithm.as_str(), colour)));
    // Each is thinner than the last, so that equal lines all show.
    for ((series, colour), width) in all().zip([6, 4, 2]) {
        line(
            svg,
            &series.iter().map(|&(row, value)| (x(row), y(value))).collect::<Vec<_>>(),
            colour,
            width,
        );
    }
    for (row, _) in all().take(1).flat_map(|(series, _)| series) {
        text(svg, (x(row), bottom + 14.0), "middle", &format!("{} s", seconds(row) as f32));
    }
    bottom + 2.0 * LINE
}
