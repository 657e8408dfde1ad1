//! Collects instructions and labels, keeps slow paths out of the way of fast ones, and links them.

use super::{Bytecode, Instruction, InstructionInfo, Pc};

pub enum AsmItem {
    Instruction(Instruction, u32),
    Label(Pc),
}

pub struct Assembler {
    /// The block being written.
    pub block: Vec<AsmItem>,
    /// Finished blocks that only a jump can reach. They are put after all the others.
    pub out_of_line: Vec<AsmItem>,
    labels: Pc,
    sites: Vec<InstructionInfo>,
}

impl Assembler {
    pub fn new() -> Self {
        Self {
            block: vec![AsmItem::Instruction(Instruction::Exit, 0)],
            out_of_line: vec![],
            labels: 1,
            sites: vec![InstructionInfo::default()],
        }
    }

    pub fn label(&mut self) -> Pc {
        self.labels += 1;
        self.labels - 1
    }

    pub fn place(&mut self, label: Pc) {
        self.block.push(AsmItem::Label(label));
    }

    /// Adds an instruction that cannot fail.
    pub fn emit(&mut self, instruction: Instruction) {
        self.block.push(AsmItem::Instruction(instruction, 0));
    }

    pub fn emit_at(&mut self, instruction: Instruction, site: InstructionInfo) {
        self.block.push(AsmItem::Instruction(instruction, self.sites.len() as u32));
        self.sites.push(site);
    }

    /// Puts the instructions into `code`, and replaces every label there by its address.
    pub fn link(self, code: &mut Bytecode) {
        let mut addresses = vec![0; self.labels as usize];
        for item in self.block.into_iter().chain(self.out_of_line) {
            match item {
                AsmItem::Label(label) => addresses[label as usize] = code.instructions.len() as Pc,
                AsmItem::Instruction(instruction, site) => {
                    code.instructions.push(instruction);
                    code.site_of.push(site);
                }
            }
        }
        code.sites = self.sites;
        let jumps = code.instructions.iter_mut().filter_map(Instruction::target);
        let tests =
            code.sites.iter_mut().filter_map(|site| Some(&mut site.test.as_mut()?.undecided));
        let variables = code.variables.iter_mut().flat_map(|variable| {
            variable.loops.iter_mut().map(|it| &mut it.entry).chain([&mut variable.entry])
        });
        let arguments = &mut code.arguments;
        for label in jumps.chain(tests).chain(variables).chain(arguments) {
            *label = addresses[*label as usize];
        }
    }
}
