//! Finds the landmarks of a curve: where throughput saturates, and where workers become efficient.
//!
//! Points come in ascending order of their first coordinate.

/// The share of its peak at which a throughput has stopped growing.
const SATURATED: f64 = 0.9;
/// The efficiency, in percent, that defines the minimum effective task granularity.
pub const EFFECTIVE: f64 = 50.0;

/// Where a landmark lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Landmark {
    /// At or before the first point, which is here.
    Below(f64),
    /// Here.
    At(f64),
    /// At or after the last point, which is here.
    Beyond(f64),
}

/// The fewest workers that reach 90% of the highest throughput.
pub fn saturation(points: &[(f64, f64)]) -> Option<Landmark> {
    let peak = points.iter().map(|(_, rate)| *rate).reduce(f64::max)?;
    let index = points.iter().position(|(_, rate)| *rate >= SATURATED * peak)?;
    let workers = points[index].0;
    Some(if index + 1 == points.len() { Landmark::Beyond(workers) } else { Landmark::At(workers) })
}

/// The shortest demand from which on workers are 50% efficient, interpolated on a logarithmic scale.
pub fn granularity(points: &[(f64, f64)]) -> Option<Landmark> {
    let Some(last) = points.iter().rposition(|(_, efficiency)| *efficiency < EFFECTIVE) else {
        return Some(Landmark::Below(points.first()?.0));
    };
    let (short, poor) = points[last];
    Some(points.get(last + 1).map_or(Landmark::Beyond(short), |&(long, good)| {
        Landmark::At(short * (long / short).powf((EFFECTIVE - poor) / (good - poor)))
    }))
}

#[cfg(test)]
mod tests {
    use super::Landmark::*;
    use super::*;

    #[test]
    fn a_curve_saturates_where_it_nears_its_peak_unless_that_is_its_end() {
        assert_eq!(
            saturation(&[(1.0, 50.0), (2.0, 95.0), (4.0, 100.0), (8.0, 70.0)]),
            Some(At(2.0))
        );
        assert_eq!(saturation(&[(1.0, 50.0), (2.0, 95.0)]), Some(Beyond(2.0)));
    }

    #[test]
    fn the_granularity_lies_between_the_points_around_half_efficiency() {
        assert_eq!(granularity(&[(1.0, 25.0), (16.0, 75.0), (64.0, 90.0)]), Some(At(4.0)));
        assert_eq!(granularity(&[(1.0, 60.0), (16.0, 75.0)]), Some(Below(1.0)));
        assert_eq!(granularity(&[(1.0, 6.0), (16.0, 7.0)]), Some(Beyond(16.0)));
    }
}
