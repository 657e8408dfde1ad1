//! Which contexts a run evaluates its program in.

use dmf_core::Value;

use crate::intrinsic::DimensionInfo;
use crate::operators::check_tag;
use crate::plan::{Dim, Dims, Plan, ValueType};

/// The rows that are wanted. The default is the program's own: one value, or a stream over `time`.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Outermost dimensions, or `time`, with the tag that each has in every row.
    pub at: Vec<(String, Value)>,
    /// Dimensions that differ between rows. The last changes fastest.
    pub over: Vec<Axis>,
    /// The most rows to give.
    pub take: Option<u64>,
    /// Whether each row is given as soon as it is known, unless the rows are to be explained.
    pub unordered: bool,
}

/// One dimension along which rows advance.
#[derive(Clone, Debug)]
pub struct Axis {
    /// An outermost dimension, or `time`.
    pub dimension: String,
    /// Its tags, in order.
    pub tags: Tags,
}

/// The tags of an [`Axis`].
#[derive(Clone, Debug, PartialEq)]
pub enum Tags {
    /// From the first to the second, inclusive.
    Range(i64, i64),
    /// From this one up to the first at which every row is `eod`.
    From(i64),
    /// These.
    List(Vec<Value>),
    /// All of the dimension's declared tag set.
    Declared,
}

/// A query's tags as contexts hold them, with the plan's dimensions for its names.
#[derive(Default)]
pub(crate) struct RowTags {
    pub fixed: Vec<(Dim, Value)>,
    pub axes: Vec<(Dim, Tags)>,
}

impl Query {
    /// `names` are those of the plan's first dimensions, which are the program's outermost.
    pub(crate) fn resolve(&self, names: &[String], plan: &Plan) -> Result<RowTags, QueryError> {
        let find = |name: &str, tags: &RowTags| match names.iter().rposition(|it| it == name) {
            None => Err(QueryError::UnknownDimension(name.into(), names.into())),
            Some(dim) if tags.mentions(dim.into()) => Err(QueryError::Repeated(name.into())),
            Some(dim) => Ok(Dim::new(dim)),
        };
        let mut tags = RowTags::default();
        for (name, tag) in &self.at {
            let dim = find(name, &tags)?;
            tags.fixed.push((dim, position(&plan.dimensions[dim].info, tag)?));
        }
        for axis in &self.over {
            let dim = find(&axis.dimension, &tags)?;
            tags.axes.push((dim, axis.tags.positions(&plan.dimensions[dim].info)?));
        }
        Ok(tags)
    }
}

impl RowTags {
    pub fn mentions(&self, dim: Dim) -> bool {
        self.fixed.iter().any(|it| it.0 == dim) || self.axes.iter().any(|it| it.0 == dim)
    }

    /// Gives the tag 0 to those of the first `count` dimensions that have none. Each row must set
    /// them all, since an evaluation that resumes after a wait leaves other tags behind.
    pub fn fix_others_at_zero(&mut self, count: usize) {
        let others: Dims = (0..count).map(Dim::new).filter(|&dim| !self.mentions(dim)).collect();
        self.fixed.extend(others.iter().map(|dim| (dim, Value::Int(0))));
    }

    /// The dimensions that some row gives a tag that is not a number.
    pub fn non_numeric(&self) -> Dims {
        let is_other = |tag: &Value| ValueType::of(tag) != ValueType::Number;
        let has_other = |tags: &Tags| matches!(tags, Tags::List(all) if all.iter().any(is_other));
        let axes = self.axes.iter().filter(|(_, tags)| has_other(tags)).map(|(dim, _)| *dim);
        axes.chain(self.fixed.iter().filter(|(_, tag)| is_other(tag)).map(|(dim, _)| *dim))
            .collect()
    }
}

/// What a context holds for a tag that a query gives.
fn position(info: &DimensionInfo, tag: &Value) -> Result<Value, QueryError> {
    check_tag(tag).map_err(|_| QueryError::NotATag(info.name.to_string(), tag.clone()))?;
    info.position(tag).map_err(QueryError::OutsideTagSet)
}

impl Tags {
    /// These tags as a context holds them. In a tag set, a range is that of the tags' positions.
    pub(crate) fn positions(&self, info: &DimensionInfo) -> Result<Self, QueryError> {
        if let Self::List(tags) = self {
            let positions = tags.iter().map(|tag| position(info, tag));
            return positions.collect::<Result<_, _>>().map(Self::List);
        }
        let Some(set) = &info.tags else {
            let missing = || QueryError::NoTagSet(info.name.to_string());
            return (*self != Self::Declared).then(|| self.clone()).ok_or_else(missing);
        };
        let position_of = |tag: i64| {
            set.position(&info.name, &Value::Int(tag)).map_err(QueryError::OutsideTagSet)
        };
        let (first, last) = match *self {
            Self::Range(first, last) => (position_of(first)?, Some(position_of(last)?)),
            Self::From(first) => (position_of(first)?, set.last),
            _ => (0, set.last),
        };
        Ok(last.map_or(Self::From(first), |last| Self::Range(first, last)))
    }

    pub(crate) fn get(&self, position: u64) -> Option<Value> {
        match self {
            Self::Range(first, last) => {
                first.checked_add_unsigned(position).filter(|tag| tag <= last).map(Value::Int)
            }
            Self::From(first) => first.checked_add_unsigned(position).map(Value::Int),
            Self::List(tags) => tags.get(position as usize).cloned(),
            Self::Declared => unreachable!("an axis holds positions"),
        }
    }

    /// How many there are, unless only `eod` ends them.
    pub(crate) fn count(&self) -> Option<u64> {
        match self {
            Self::Range(first, last) if first > last => Some(0),
            Self::Range(first, last) => last.abs_diff(*first).checked_add(1),
            Self::List(tags) => Some(tags.len() as u64),
            Self::From(_) | Self::Declared => None,
        }
    }

    /// The last position at which [`Self::get`] gives this tag.
    pub(crate) fn last_position(&self, tag: &Value) -> Option<u64> {
        match (self, tag) {
            (Self::List(tags), _) => tags.iter().rposition(|it| it == tag).map(|it| it as u64),
            (_, Value::Int(int)) => {
                let position = u64::try_from(int.checked_sub(self.ascending_from()?)?).ok();
                position.filter(|position| self.get(*position).is_some())
            }
            _ => None,
        }
    }

    /// The first tag, if they are consecutive integers.
    pub(crate) fn ascending_from(&self) -> Option<i64> {
        match self {
            Self::Range(first, _) | Self::From(first) => Some(*first),
            Self::List(_) | Self::Declared => None,
        }
    }
}

/// Why a [`Query`] does not fit a program.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    /// It names a dimension that the outermost `where` does not declare. The list has those it does.
    #[error("the program has no outermost dimension `{0}`; it has {known}", known = .1.join(", "))]
    UnknownDimension(String, Vec<String>),
    /// It distributes a name that is not in the list of the outermost `where`'s variables.
    #[error("the program has no outermost variable `{0}`; it has {known}", known = if .1.is_empty() { "none".into() } else { .1.join(", ") })]
    UnknownVariable(String, Vec<String>),
    /// It gives one dimension tags twice.
    #[error("the dimension `{0}` is given tags twice")]
    Repeated(String),
    /// It gives a value that cannot be a tag.
    #[error(
        "{1} cannot be a tag of `{0}`: a tag is a number, string, boolean, null or array of those"
    )]
    NotATag(String, Value),
    /// It asks for all the tags of a dimension that declares none.
    #[error("`{0}` declares no tag set; give its tags, as in `{0}=0..9`")]
    NoTagSet(String),
    /// It gives a tag that is outside its dimension's tag set. This is the message.
    #[error("{0}")]
    OutsideTagSet(String),
}
