//! Turns a compiled program's procedures into what workers can be asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use dmf_core::{Code, Digest, Procedure, ResourceId};
use gipsy_worker::{PackageError, Packaged, RustProcedure, RustProcedures, Sources, package};
use lucid_frontend::Registered;
use lucid_frontend::core::{ProcedureId, Program};

/// What the compiler must know of Rust procedures.
pub fn declared(registered: &RustProcedures) -> Vec<Registered> {
    let declare = |procedure: &RustProcedure| Registered {
        name: procedure.name().into(),
        parameters: procedure.parameters(),
        immutable: procedure.is_immutable(),
    };
    registered.iter().map(declare).collect()
}

/// Offers the code of the `needed` procedures as resources, one for each unit.
///
/// Messages call the program `name`, and the files that it mentions are in `folder`.
pub fn offer(
    mut write_resource: impl FnMut(Digest, Bytes) -> ResourceId,
    program: &Program,
    needed: &BTreeSet<ProcedureId>,
    name: &str,
    folder: &Path,
    registered: &RustProcedures,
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
        let resource = write_resource(digest, resource);
        codes.insert(unit, Code::Hosted { language, resource, digest });
    }
    let procedure = |id: ProcedureId| {
        let name = program[id].name.clone();
        match (&program[id].unit, registered.get(&name)) {
            (Some(unit), _) => Procedure {
                keywords: program[id].keywords.clone(),
                ..Procedure::new(name, codes[unit].clone())
            },
            (None, Some(registered)) => registered.procedure(),
            (None, None) => Procedure::new(name, Code::BuiltIn),
        }
    };
    Ok(needed.iter().map(|&id| (id, Arc::new(procedure(id)))).collect())
}
