//! Which scanner is worth running where: each has a few sequences of four bytes that trigger it.

use std::sync::LazyLock;

use super::command::{PROGRAMS, Program};
use super::label::TRANSLATIONS;
use super::name::STEMS;
use super::prefilter::{self, Prefilter};
use super::service::SERVICES;

use super::vendor::{ANY_LETTER, Vendor};
use super::vendor_table::VENDORS;

pub(super) static TRIGGERS: LazyLock<Triggers> = LazyLock::new(Triggers::build);

const SLOT_BITS: u32 = 13;
const SLOTS: usize = 1 << SLOT_BITS;

/// A trigger is taken from the first part of its literal that is no part of these.
const COMMON_WORDS: &str = "content context timestamp hooks github config table directory \
    reference database format workspace entry default root message record access source \
    private open type code cloud send artifact click launch matter fast full look cover merge \
    interface session test new inline pipeline camera info looked creator message_ terminal data_ private_ link";

#[derive(Clone, Copy)]
pub(super) enum Scanner {
    Bearer,
    Command(&'static Program),
    Entra,
    Facebook,
    Jwt,
    MaxMind,
    Name,
    Netrc,
    Pgpass,
    PrivateKey,
    Quote,
    SentryRemainder,
    Service(&'static str),
    Translation(&'static str),
    Url,
    Vendor(&'static Vendor),
}

/// Four bytes, of either case and with any digit for a digit, at which a scanner may find something.
#[derive(Clone, Copy, Default)]
struct Trigger {
    /// Never 0, which marks a free slot.
    folded: u32,
    /// An index into `scanners`.
    scanner: u16,
}

pub(super) struct Triggers {
    pub prefilter: Prefilter,
    /// A hash table. A trigger whose slot is taken lies in the next free one.
    slots: Box<[Trigger; SLOTS]>,
    /// Each with how far before its trigger it starts to read.
    scanners: Vec<(Scanner, usize)>,
}

impl Triggers {
    fn build() -> Self {
        let mut table = Self {
            prefilter: Prefilter::new(),
            slots: Box::new([Trigger::default(); SLOTS]),
            scanners: Vec::new(),
        };
        for vendor in VENDORS {
            table.add_vendor(vendor);
        }
        for program in PROGRAMS {
            table.add(&[program.name], Scanner::Command(program));
        }
        table.add(&STEMS, Scanner::Name);
        for service in SERVICES.split_ascii_whitespace() {
            table.add_word(service, Scanner::Service(service));
        }
        for word in TRANSLATIONS {
            table.add_translation(word);
        }
        table.add(&["://", r":\/", r":\\/", r":\\\", r":\u0"], Scanner::Url);
        table.add(&["bearer"], Scanner::Bearer);
        table.add(&["eyJ", "eyAi"], Scanner::Jwt);
        table.add(&["PRIVATE KEY"], Scanner::PrivateKey);
        table.add(&["machine", "default"], Scanner::Netrc);
        table.add(&[crate::recall::QUOTE_START], Scanner::Quote);
        table.add(&["_mmk"], Scanner::MaxMind);
        table.add(&["***_"], Scanner::SentryRemainder);
        table.add(&[":*:", "000:"], Scanner::Pgpass);
        table.add(&["0Q~"], Scanner::Entra);
        table.add(&["000|"], Scanner::Facebook);
        table
    }

    fn add(&mut self, literals: &[&str], scanner: Scanner) {
        self.scanners.push((scanner, 0));
        for literal in literals {
            self.insert_all(literal.as_bytes(), &|_| true);
        }
    }

    fn add_word(&mut self, word: &str, scanner: Scanner) {
        let offset = rare_offset(word);
        self.scanners.push((scanner, offset));
        self.insert_all(&word.as_bytes()[offset..], &|_| true);
    }

    fn add_vendor(&mut self, vendor: &'static Vendor) {
        let scanner = Scanner::Vendor(vendor);
        match *vendor.prefix.as_bytes() {
            [first, second, ANY_LETTER, fourth] => {
                self.scanners.push((scanner, 0));
                (b'a'..=b'z').for_each(|third| self.insert([first, second, third, fourth]));
            }
            [_, _] | [_, _, _] => {
                self.scanners.push((scanner, 0));
                self.insert_all(vendor.prefix.as_bytes(), &|byte| vendor.alphabet.contains(byte));
            }
            _ => self.add_word(vendor.prefix, scanner),
        }
        if vendor.prefix.bytes().take(4).any(|byte| byte == b'/') {
            for slash in [r"\/", r"\\/", r"\\\\/"] {
                self.add(&[&vendor.prefix.replace('/', slash)], scanner);
            }
        }
    }

    /// In lower case and with a capital, each in UTF-8 and as a JSON escape.
    fn add_translation(&mut self, word: &'static str) {
        let Some(initial) = word.chars().next().filter(|initial| !initial.is_ascii()) else {
            return self.add_word(word, Scanner::Translation(word));
        };
        for letter in [initial]
            .into_iter()
            .chain(initial.to_uppercase().filter(|&capital| capital != initial))
        {
            let spelled = format!("{letter}{}", &word[initial.len_utf8()..]);
            let escaped = format!("u{:04x}", u32::from(letter));
            self.add(&[&spelled, &escaped], Scanner::Translation(word));
        }
    }

    /// A literal of under four bytes takes one trigger for each way in which it can go on.
    fn insert_all(&mut self, literal: &[u8], can_follow: &dyn Fn(u8) -> bool) {
        if let Some(&head) = literal.first_chunk() {
            return self.insert(head);
        }
        let mut longer = [0; 4];
        longer[..literal.len()].copy_from_slice(literal);
        for next in (b' '..0x80).filter(|&byte| prefilter::fold(byte) == byte) {
            if can_follow(next) || can_follow(next ^ 0x20) {
                longer[literal.len()] = next;
                self.insert_all(&longer[..=literal.len()], can_follow);
            }
        }
    }

    /// For the scanner that was pushed last. Scanners that share a trigger keep their order.
    fn insert(&mut self, head: [u8; 4]) {
        self.prefilter.insert(head);
        let trigger = Trigger { folded: fold(head), scanner: self.scanners.len() as u16 - 1 };
        if let Some(free) = probes(head).find(|&slot| self.slots[slot].folded == 0) {
            self.slots[free] = trigger;
        }
    }

    /// The scanners whose trigger opens `text`, each with how far before it they start.
    pub fn scanners(&self, text: &[u8]) -> impl Iterator<Item = (Scanner, usize)> {
        let head = text.first_chunk().copied().unwrap_or_default();
        probes(head)
            .map(|slot| self.slots[slot])
            .take_while(|trigger| trigger.folded != 0)
            .filter(move |trigger| trigger.folded == fold(head))
            .map(|trigger| self.scanners[usize::from(trigger.scanner)])
    }
}

/// Stops at punctuation that JSON may escape, since that would move the trigger.
fn rare_offset(literal: &str) -> usize {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let plain = &literal[..literal.bytes().take_while(is_plain).count()];
    (0..plain.len().saturating_sub(3))
        .find(|&offset| !COMMON_WORDS.contains(&plain[offset..offset + 4]))
        .unwrap_or(0)
}

fn fold(head: [u8; 4]) -> u32 {
    u32::from_le_bytes(head.map(prefilter::fold))
}

fn probes(head: [u8; 4]) -> impl Iterator<Item = usize> {
    let first = (fold(head).wrapping_mul(0x9e37_79b1) >> (32 - SLOT_BITS)) as usize;
    (first..first + SLOTS).map(|slot| slot % SLOTS)
}
