//! Reads a page of metrics.

use pqdns_metrics::Metrics;

/// The sum of the series of `name` whose labels have all the texts in `labels`, if there are any.
/// It panics if no metric has that name, so that a misspelt one cannot pass for an idle one.
pub fn sum_of_series(page: &str, name: &str, labels: &[String]) -> Option<f64> {
    let family = ["_count", "_sum", "_bucket"].iter().find_map(|end| name.strip_suffix(end));
    let is_known = |known: &str| known == name || Some(known) == family;
    assert!(Metrics::default().names().any(is_known), "there is no metric {name}");
    let value = |line: &str| {
        let (own_labels, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
        let is_whole_name = own_labels.is_empty() || own_labels.starts_with('{');
        let is_wanted = is_whole_name && labels.iter().all(|label| own_labels.contains(label));
        is_wanted.then(|| value.parse::<f64>().unwrap())
    };
    page.lines().filter_map(value).reduce(|sum, value| sum + value)
}
