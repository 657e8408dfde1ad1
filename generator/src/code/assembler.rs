//! Collects instructions and labels, keeps slow paths out of the way of fast ones, and links them.

use super::{Code, Instruction, Pc, Site};

pub enum Item {
    Instruction(Instruction, u32),
    Label(Pc),
}

pub struct Assembler {
    /// The block being written.
    pub block: Vec<Item>,
    /// Finished blocks, which nothing falls into.
    aside: Vec<Item>,
    labels: Pc,
    sites: Vec<Site>,
}

impl Assembler {
    pub fn new() -> Self {
        Self {
            block: vec![Item::Instruction(Instruction::Exit, 0)],
            aside: vec![],
            labels: 1,
            sites: vec![Site::default()],
        }
    }

    pub fn label(&mut self) -> Pc {
        self.labels += 1;
        self.labels - 1
    }

    pub fn place(&mut self, label: Pc) {
        self.block.push(Item::Label(label));
    }

    /// Adds an instruction that cannot fail.
    pub fn emit(&mut self, instruction: Instruction) {
        self.block.push(Item::Instruction(instruction, 0));
    }

    pub fn emit_at(&mut self, instruction: Instruction, site: Site) {
        self.block.push(Item::Instruction(instruction, self.sites.len() as u32));
        self.sites.push(site);
    }

    pub fn set_aside(&mut self, block: Vec<Item>) {
        self.aside.extend(block);
    }

    /// Puts the instructions into `code`, and turns every label there into a place.
    pub fn link(self, code: &mut Code) {
        let mut places = vec![0; self.labels as usize];
        for item in self.block.into_iter().chain(self.aside) {
            match item {
                Item::Label(label) => places[label as usize] = code.instructions.len() as Pc,
                Item::Instruction(instruction, site) => {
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
            variable.sweeps.iter_mut().map(|sweep| &mut sweep.entry).chain([&mut variable.entry])
        });
        let arguments = &mut code.arguments;
        for label in jumps.chain(tests).chain(variables).chain(arguments) {
            *label = places[*label as usize];
        }
    }
}
