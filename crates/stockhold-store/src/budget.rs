//! Cutting work to a size.

/// The first of `rows`, up to and including the one whose size fills `budget`.
pub fn within<T>(
    budget: usize,
    rows: impl IntoIterator<Item = T>,
    size: impl Fn(&T) -> usize,
) -> Vec<T> {
    let mut used = 0;
    let fits = |row: &T| {
        let before = used;
        used += size(row);
        before < budget
    };
    rows.into_iter().take_while(fits).collect()
}

/// All of `rows`, in runs that each fill `budget`.
pub fn runs<T>(budget: usize, mut rows: &[T], size: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut runs = Vec::new();
    while !rows.is_empty() {
        let (run, rest) = rows.split_at(within(budget, rows, |row| size(row)).len());
        runs.push(run);
        rows = rest;
    }
    runs
}
