//! The prefilter: finds the few places where a scanner is worth running.
//!
//! Every three bytes are hashed into one small table. That builds in microseconds, and its speed
//! does not depend on the number of triggers, which is too large for a SIMD literal search.

use std::sync::LazyLock;

use super::command::{PROGRAMS, Program};
use super::name::STEMS;
use super::vendor::{ANY_LETTER, Vendor};
use super::vendor_table::VENDORS;

pub(super) static TRIGGERS: LazyLock<Triggers> = LazyLock::new(Triggers::build);

const SLOT_BITS: u32 = 15;
const BLOCK: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Scanner {
    Assignment,
    Bearer,
    Command(&'static Program),
    Jwt,
    PrivateKey,
    Url,
    Vendor(&'static Vendor),
}

/// Three or four bytes, of either case, at which a scanner may find something.
pub(super) struct Trigger {
    folded: u32,
    significant: u32,
    pub scanner: Scanner,
}

impl Trigger {
    pub fn opens(&self, text: &[u8]) -> bool {
        text.first_chunk().is_some_and(|&head| fold(head) & self.significant == self.folded)
    }
}

pub(super) struct Triggers {
    /// For each hash, an index into `groups`. Group 0 is empty.
    slots: Box<[u8; 1 << SLOT_BITS]>,
    groups: Vec<Vec<Trigger>>,
}

impl Triggers {
    fn build() -> Self {
        let mut table = Self { slots: Box::new([0; 1 << SLOT_BITS]), groups: vec![Vec::new()] };
        for vendor in VENDORS {
            table.add_vendor(vendor);
        }
        for program in PROGRAMS {
            table.add(program.name.as_bytes(), Scanner::Command(program));
        }
        for stem in STEMS {
            table.add(stem.as_bytes(), Scanner::Assignment);
        }
        for slashes in ["://", r":\/", r":\\/", r":\\\", r":\u0"] {
            table.add(slashes.as_bytes(), Scanner::Url);
        }
        table.add(b"bearer", Scanner::Bearer);
        table.add(b"eyJ", Scanner::Jwt);
        table.add(b"PRIVATE KEY", Scanner::PrivateKey);
        table
    }

    /// A prefix that leaves its third byte open takes one trigger for each possible byte.
    fn add_vendor(&mut self, vendor: &'static Vendor) {
        let scanner = Scanner::Vendor(vendor);
        match *vendor.prefix.as_bytes() {
            [first, second] => (b'0'..=b'9')
                .chain(b'a'..=b'z')
                .filter(|&third| vendor.alphabet.contains(third))
                .for_each(|third| self.add(&[first, second, third], scanner)),
            [first, second, ANY_LETTER, fourth] => {
                (b'a'..=b'z').for_each(|third| self.add(&[first, second, third, fourth], scanner));
            }
            _ => self.add(vendor.prefix.as_bytes(), scanner),
        }
    }

    fn add(&mut self, literal: &[u8], scanner: Scanner) {
        let head = std::array::from_fn(|index| literal.get(index).copied().unwrap_or(0));
        let significant = if literal.len() > 3 { u32::MAX } else { u32::MAX >> 8 };
        let group = &mut self.slots[slot(head)];
        if *group == 0 {
            // Should the groups run out, sharing the last one is slower but still right.
            *group = u8::try_from(self.groups.len()).unwrap_or(u8::MAX);
            self.groups.resize_with(usize::from(*group) + 1, Vec::new);
        }
        let trigger = Trigger { folded: fold(head) & significant, significant, scanner };
        self.groups[usize::from(*group)].push(trigger);
    }

    /// The first position at or after `from` where a trigger may open, and which ones may.
    pub fn next_candidates(&self, bytes: &[u8], from: usize) -> Option<(usize, &[Trigger])> {
        let mut rest = bytes.get(from..)?;
        // A fixed length lets the compiler unroll the loop and drop its bounds checks.
        while let Some(block) = rest.first_chunk::<{ BLOCK + 3 }>() {
            for offset in 0..BLOCK {
                let &head = block[offset..].first_chunk()?;
                let group = usize::from(self.slots[slot(head)]);
                if group != 0 && self.groups[group].iter().any(|trigger| trigger.opens(&head)) {
                    return Some((bytes.len() - rest.len() + offset, &self.groups[group]));
                }
            }
            rest = &rest[BLOCK..];
        }
        let groups = rest.array_windows().map(|&head| usize::from(self.slots[slot(head)]));
        let (at, group) =
            (bytes.len() - rest.len()..).zip(groups).find(|&(_, group)| group != 0)?;
        Some((at, &self.groups[group]))
    }
}

/// Lowers the case of letters. It also confuses some other bytes, which scanners tell apart.
fn fold(head: [u8; 4]) -> u32 {
    u32::from_le_bytes(head) | 0x2020_2020
}

fn slot(head: [u8; 4]) -> usize {
    // The multiplier's zero low byte pushes the fourth byte out of the product.
    (fold(head).wrapping_mul(0x9e37_7900) >> (32 - SLOT_BITS)) as usize
}
