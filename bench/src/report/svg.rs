//! Draws a chart.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::prelude::*;
use plotters::series::DashedLineSeries;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{Chart, Series};
use crate::analysis::curve::{EFFECTIVE, Landmark};
use crate::experiment::{SweepAxis, Workload};
use crate::results::Metric;

const WIDTH: u32 = 780;
const LEGEND: u32 = 160;
const TITLE: u32 = 36;
const BAR: u32 = 24;
const GRID: RGBColor = RGBColor(228, 228, 228);
/// Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(0, 114, 178),
    RGBColor(86, 180, 233),
    RGBColor(230, 159, 0),
    RGBColor(0, 0, 0),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// An axis with ticks where we want them.
struct Scale {
    range: Range<f64>,
    logarithmic: bool,
    ticks: Vec<f64>,
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let along = |value: f64| if self.logarithmic { value.ln() } else { value };
        let (start, end) = (along(self.range.start), along(self.range.end));
        first + ((along(*value) - start) / (end - start) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.clone()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl Scale {
    /// For a chart's figures: from 0, unless they span so much that small ones would vanish.
    fn of_values(chart: &Chart) -> Self {
        let estimates = || chart.series.iter().flat_map(|series| &series.points).map(|(_, it)| it);
        let least = estimates().map(|it| it.low).fold(f64::MAX, f64::min);
        let most = estimates().map(|it| it.high).fold(0.0, f64::max);
        if least > 0.0 && most > 25.0 * least && chart.metric != Metric::Efficiency {
            let range = least / 1.6..most * 1.3;
            let steps: &[f64] = if most > 1000.0 * least { &[1.0] } else { &[1.0, 3.0] };
            let ticks =
                (-9..12).flat_map(|power| steps.iter().map(move |it| it * 10_f64.powi(power)));
            let ticks = ticks.filter(|tick| range.contains(tick)).collect();
            return Self { range, logarithmic: true, ticks };
        }
        let range = 0.0..if most > 0.0 { most * 1.05 } else { 1.0 };
        let ticks = plotters::coord::types::RangedCoordf64::from(range.clone()).key_points(7);
        Self { range, logarithmic: false, ticks }
    }

    fn title(&self, title: &str) -> String {
        format!("{title}{}", if self.logarithmic { " (log scale)" } else { "" })
    }
}

/// A transport has one colour in all of a study's plots, by its index in `transports`.
pub(super) fn render(chart: &Chart, transports: &[&str]) -> String {
    let colour = |series: &Series| {
        let index = transports.iter().position(|name| *name == series.case.transport);
        COLOURS[index.unwrap_or(0) % COLOURS.len()]
    };
    let height =
        if chart.axis.is_some() { 380 } else { TITLE + 60 + BAR * chart.series.len() as u32 };
    let mut svg = String::new();
    let draw = |whole: Area| {
        whole.fill(&WHITE)?;
        write(&whole, &chart.title, 19, (12, TITLE as i32 / 2), HPos::Left)?;
        let below = whole.split_vertically(TITLE).1;
        match chart.axis {
            Some(axis) => lines(&below, chart, axis, colour),
            None => bars(&below, chart, colour),
        }?;
        whole.present()
    };
    draw(SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area())
        .expect("drawing to memory cannot fail");
    svg
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&RGBColor(34, 34, 34))
}

/// Draws text. XML has no way to hold a control character.
fn write(area: &Area, text: &str, size: u32, at: (i32, i32), side: HPos) -> Drawn {
    area.draw_text(
        &text.replace(char::is_control, " "),
        &font(size).pos(Pos::new(side, VPos::Center)),
        at,
    )
}

fn lines(
    area: &Area,
    chart: &Chart,
    axis: SweepAxis,
    colour: impl Fn(&Series) -> RGBColor,
) -> Drawn {
    let (area, legend) = area.split_horizontally(WIDTH - LEGEND);
    let ticks = chart.positions();
    let range = ticks[0] / 1.15..ticks[ticks.len() - 1] * 1.15;
    let (across, up) =
        (Scale { range: range.clone(), logarithmic: true, ticks }, Scale::of_values(chart));
    let titles = (across.title(chart.axis_title()), up.title(chart.metric.title()));
    let has_threshold = chart.metric == Metric::Efficiency && up.range.contains(&EFFECTIVE);
    let mut plot = ChartBuilder::on(&area)
        .margin(8)
        .margin_right(20)
        .x_label_area_size(44)
        .y_label_area_size(100)
        .build_cartesian_2d(across, up)?;
    plot.configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .label_style(font(15))
        .x_desc(titles.0)
        .y_desc(titles.1)
        .x_label_formatter(&|position| axis.show(*position))
        .y_label_formatter(&|value| chart.metric.show(*value))
        .draw()?;
    if has_threshold {
        plot.draw_series(DashedLineSeries::new(
            [(range.start, EFFECTIVE), (range.end, EFFECTIVE)],
            2,
            4,
            BLACK.into(),
        ))?;
    }
    for (row, series) in (0..).zip(&chart.series) {
        let (colour, height) = (colour(series), 18 + 20 * row);
        let (medians, key) =
            (series.points.iter().map(|(at, it)| (*at, it.median)), [(0, height), (28, height)]);
        if series.case.raw {
            plot.draw_series(DashedLineSeries::new(medians.clone(), 6, 4, colour.stroke_width(2)))?;
            legend.draw(&plotters::element::DashedPathElement::new(
                key,
                6,
                4,
                colour.stroke_width(2),
            ))?;
        } else {
            plot.draw_series(LineSeries::new(medians.clone(), colour.stroke_width(2)))?;
            legend.draw(&PathElement::new(key, colour.stroke_width(2)))?;
        }
        write(&legend, &series.name, 15, (34, height), HPos::Left)?;
        plot.draw_series(
            series
                .points
                .iter()
                .map(|&(at, it)| PathElement::new([(at, it.low), (at, it.high)], colour)),
        )?;
        plot.draw_series(medians.clone().map(|point| Circle::new(point, 3, colour.filled())))?;
        if let Some((_, Landmark::At(landmark))) = chart.landmark(series) {
            let point =
                medians.clone().find(|(at, _)| *at == landmark).unwrap_or((landmark, EFFECTIVE));
            plot.draw_series([Circle::new(point, 7, colour.stroke_width(2))])?;
        }
    }
    Ok(())
}

fn bars(area: &Area, chart: &Chart, colour: impl Fn(&Series) -> RGBColor) -> Drawn {
    let (across, count) = (Scale::of_values(chart), chart.series.len() as f64);
    let (title, Range { start, end }) = (across.title(chart.metric.title()), across.range());
    let longest = chart.series.iter().map(|series| series.name.chars().count()).max().unwrap_or(0);
    let mut plot = ChartBuilder::on(area)
        .margin(8)
        .margin_left((24 + 7 * longest as u32).min(WIDTH / 2))
        .margin_right(110)
        .x_label_area_size(44)
        .build_cartesian_2d(
            across,
            Scale { range: count..0.0, logarithmic: false, ticks: Vec::new() },
        )?;
    plot.configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .label_style(font(15))
        .x_desc(title)
        .x_label_formatter(&|value| chart.metric.show(*value))
        .draw()?;
    for (row, series) in (0..).map(f64::from).zip(&chart.series) {
        let (estimate, middle) = (series.points[0].1, row + 0.5);
        let is_baseline =
            series.case.raw || matches!(series.case.workload, Workload::Command { .. });
        let fill = colour(series).mix(if is_baseline { 0.4 } else { 1.0 }).filled();
        plot.draw_series([Rectangle::new(
            [(start, row + 0.15), (estimate.median, row + 0.85)],
            fill,
        )])?;
        plot.draw_series([PathElement::new(
            [(estimate.low, middle), (estimate.high, middle)],
            BLACK,
        )])?;
        let [(left, top), (right, _)] =
            [start, end].map(|value| plot.backend_coord(&(value, middle)));
        let height = top - TITLE as i32;
        write(area, &series.name, 15, (left - 8, height), HPos::Right)?;
        write(area, &chart.metric.show(estimate.median), 15, (right + 100, height), HPos::Right)?;
    }
    Ok(())
}
