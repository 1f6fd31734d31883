//! Gathers the rows under a header into counts, skips and faults.

use std::{collections::HashSet, sync::Arc};

use crate::{
    Count, Error, Fault, Faults, Problem, Skip, SkipReason, StockFile,
    header::LOCATION,
    layout::{Counts, Layout, Reading, Source},
    likeness, name,
    rows::Row,
    shape::Shape,
};

/// A row that skips more cells is reported once, so that memory does not grow with rows × locations.
const SKIPS_PER_ROW: usize = 20;

/// Where a count's location is written.
enum Place {
    Column(usize),
    Fixed(Arc<str>),
}

/// One count in every row. A file has one of these, or one for each location's column.
struct Series {
    place: Place,
    source: Source,
    faults: Faults,
    /// True until a column that only may be a location shows a count.
    doubtful: bool,
}

pub struct Table {
    sku: usize,
    series: Vec<Series>,
    shape: Shape,
    header_line: u64,
    locations: HashSet<Arc<str>>,
    file: StockFile,
    faults: Faults,
}

fn is_total(label: &str) -> bool {
    ["total", "totals", "subtotal", "grandtotal"].contains(&likeness(label).as_str())
}

impl Table {
    pub fn new(header: &Row, layout: Layout, location: Option<&str>) -> Result<Self, Error> {
        let shape = match layout.counts {
            Counts::ByRow { location, source } => {
                Shape::of(header, &[Some(layout.sku), location], source.quantity)
            }
            Counts::ByColumn(_) => Shape::of(header, &[], None),
        };
        let series =
            |place, source, doubtful| Series { place, source, faults: Faults::default(), doubtful };
        let mut file = StockFile::default();
        let series = match (layout.counts, location) {
            (Counts::ByRow { location: Some(column), source }, None) => {
                vec![series(Place::Column(column), source, false)]
            }
            (Counts::ByRow { location: None, .. }, None | Some("")) => {
                return Err(Error::LocationNeeded);
            }
            (Counts::ByRow { location: None, source }, Some(location)) => {
                let location = name::within_limit(location).map_err(Error::BadLocation)?;
                vec![series(Place::Fixed(location.into()), source, false)]
            }
            (Counts::ByColumn(mut columns), None) => {
                if columns.iter().any(|&column| !is_total(header.cell(column))) {
                    for column in
                        columns.extract_if(.., |&mut column| is_total(header.cell(column)))
                    {
                        let (location, reason) =
                            (header.cell(column).into(), SkipReason::NotALocation);
                        file.skipped.push(Skip {
                            line: header.line,
                            sku: "".into(),
                            location,
                            reason,
                        });
                    }
                }
                let of_column = |column| {
                    let location = name::location(header.cell(column))
                        .map_err(|problem| header.fault_at(column, problem))?;
                    let source = Source { quantity: Some(column), ..Source::default() };
                    Ok(series(Place::Fixed(location.into()), source, true))
                };
                columns.into_iter().map(of_column).collect::<Result<_, Fault>>()?
            }
            (_, Some(_)) => return Err(Error::LocationUnwanted),
        };
        Ok(Self {
            sku: layout.sku,
            series,
            shape,
            header_line: header.line,
            locations: HashSet::new(),
            file,
            faults: Faults::default(),
        })
    }

    pub fn add(&mut self, row: &Row) {
        let sku =
            || name::sku(row.cell(self.sku)).map_err(|problem| row.fault_at(self.sku, problem));
        match self.shape.check(row).and_then(|()| sku()) {
            Err(fault) => self.faults.push(fault),
            Ok("") => self.skip_row(row, "", SkipReason::NoSku),
            Ok(sku) if self.is_totals(row, sku) => self.skip_row(row, sku, SkipReason::Totals),
            Ok(sku) => self.add_counts(row, sku),
        }
    }

    fn add_counts(&mut self, row: &Row, sku: &str) {
        // Locations past the end of a short row are blank. Many are not worth a look each.
        let present = self.series.partition_point(|it| it.source.quantity < Some(row.width()));
        let absent =
            Some(self.series.len() - present).filter(|&cells| cells > SKIPS_PER_ROW).unwrap_or(0);
        let skipped_before = self.file.skipped.len();
        for index in 0..self.series.len() - absent {
            if let Err(fault) = self.add_count(row, sku, index) {
                let series = &mut self.series[index];
                // `#REF!` is a formula that has failed, and no remark.
                series.doubtful &=
                    matches!(&fault.problem, Problem::NotANumber(cell) if !cell.starts_with('#'));
                series.faults.push(fault);
            }
        }
        let skipped = self.file.skipped.len() - skipped_before + absent;
        if skipped > SKIPS_PER_ROW {
            self.file.skipped.truncate(skipped_before);
            self.skip_row(row, sku, SkipReason::NoCounts(skipped));
        }
    }

    fn is_totals(&self, row: &Row, sku: &str) -> bool {
        let is_placed =
            matches!(self.series[0].place, Place::Column(at) if !row.cell(at).is_empty());
        !is_placed && is_total(sku)
    }

    fn skip_row(&mut self, row: &Row, sku: &str, reason: SkipReason) {
        let skip = Skip { line: row.line, sku: sku.into(), location: Arc::default(), reason };
        self.file.skipped.push(skip);
    }

    fn add_count(&mut self, row: &Row, sku: &str, index: usize) -> Result<(), Fault> {
        let series = &mut self.series[index];
        let reading = series.source.read(row)?;
        series.doubtful &= matches!(reading, Reading::Skipped(SkipReason::Blank));
        let location = match series.place {
            Place::Fixed(ref location) => location.clone(),
            Place::Column(column) => match (name::location(row.cell(column)), reading) {
                (Ok(name), _) => self.locations.get(&*name).cloned().unwrap_or_else(|| {
                    let location = Arc::<str>::from(name);
                    self.locations.insert(location.clone());
                    location
                }),
                (Err(Problem::NoLocation), Reading::Skipped(_)) => Arc::default(),
                (Err(problem), _) => return Err(row.fault_at(column, problem)),
            },
        };
        let (line, sku) = (row.line, sku.into());
        match reading {
            Reading::Unsold(unsold) => self.file.counts.push(Count { sku, location, unsold, line }),
            Reading::Skipped(reason) => {
                self.file.skipped.push(Skip { line, sku, location, reason })
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<StockFile, Error> {
        let Self { series, shape, header_line: line, mut file, mut faults, .. } = self;
        let mut remarks = HashSet::new();
        for series in series {
            match series.place {
                // Words, and never a count: a column of remarks that someone added.
                Place::Fixed(name)
                    if series.doubtful && series.faults.total > 0 && !file.counts.is_empty() =>
                {
                    if LOCATION.contains(&likeness(&name).as_str()) {
                        let column = series.faults.first[0].column;
                        return Err(Fault {
                            line,
                            column,
                            problem: Problem::LocationsOrRemarks(name.to_string()),
                        }
                        .into());
                    }
                    remarks.insert(name.clone());
                    let reason = SkipReason::NotALocation;
                    file.skipped.push(Skip { line, sku: "".into(), location: name, reason });
                }
                _ => faults.merge(series.faults),
            }
        }
        faults.merge(shape.finish());
        if faults.total > 0 {
            return Err(Error::Faults(faults));
        }
        file.skipped.retain(|skip| skip.line == line || !remarks.contains(&skip.location));
        file.merge_repeats();
        if let ([], [first, ..]) = (&file.counts[..], &file.skipped[..]) {
            return Err(Error::AllSkipped(format!("line {}: {}", first.line, first.reason)));
        }
        Ok(file)
    }
}
