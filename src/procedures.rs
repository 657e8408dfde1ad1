//! Turns a compiled program's procedures into what workers can be asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use dmf_core::{Code, IDemandDispatcher, Procedure};
use gipsy_worker::{PackageError, Packaged, Sources, package};
use lucid_frontend::core::{ProcedureId, Program};

/// Offers the code of the `needed` procedures as resources, one for each unit.
///
/// Messages call the program `name`, and the files that it mentions are in `folder`.
pub fn offer(
    dispatcher: &dyn IDemandDispatcher,
    program: &Program,
    needed: &BTreeSet<ProcedureId>,
    name: &str,
    folder: &Path,
) -> Result<BTreeMap<ProcedureId, Arc<Procedure>>, PackageError> {
    let mut codes = BTreeMap::new();
    for unit in needed.iter().filter_map(|&id| program[id].unit.as_ref()).collect::<BTreeSet<_>>() {
        let language = unit.language;
        let segments: Vec<_> = (program.segments.iter())
            .filter(|segment| segment.language == language)
            .map(|segment| (segment.first_line, segment.text.as_str()))
            .collect();
        let prototypes: Vec<_> = (program.prototypes.iter())
            .filter(|(home, _)| home == unit)
            .map(|(_, prototype)| prototype.clone())
            .collect();
        let sources =
            Sources { unit, program: name, folder, segments: &segments, prototypes: &prototypes };
        let Packaged { resource, digest } = package(&sources)?;
        let resource = dispatcher.write_resource(resource);
        codes.insert(unit, Code::Hosted { language, resource, digest });
    }
    let procedure = |id: ProcedureId| Procedure {
        name: program[id].name.clone(),
        code: program[id].unit.as_ref().map_or(Code::BuiltIn, |unit| codes[unit].clone()),
    };
    Ok(needed.iter().map(|&id| (id, Arc::new(procedure(id)))).collect())
}
