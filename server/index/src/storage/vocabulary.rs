//! Numbers the distinct forms that one field meets in one segment.

use std::hash::{BuildHasher, RandomState};

/// A form's number, from 0. Several forms can spell one term: `Retry`, `retry` and `retries` do.
pub type Form = u32;

const VACANT: Form = Form::MAX;
const INITIAL_SLOTS: usize = 1 << 10;

/// Packed, since a lookup's cost is whether its slot is in the processor's cache.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot {
    key: u64,
    form: Form,
}

/// An open-addressed table, so that a known form costs one memory access and no spelling.
pub struct Vocabulary {
    slots: Vec<Slot>,
    /// Odd and random, so that no text can be made to crowd the table.
    multiplier: u64,
    /// Every form's term, back to back, and where each ends.
    terms: Vec<u8>,
    ends: Vec<usize>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self {
            slots: vec![Slot { key: 0, form: VACANT }; INITIAL_SLOTS],
            multiplier: RandomState::new().hash_one(0) | 1,
            terms: Vec::new(),
            ends: Vec::new(),
        }
    }
}

impl Vocabulary {
    /// The form that `key` identifies. For a new one, `spell` must append its term.
    #[inline]
    pub fn form(&mut self, key: u64, spell: impl FnOnce(&mut Vec<u8>)) -> Form {
        let place = self.place(key);
        match self.slots[place].form {
            VACANT => {
                spell(&mut self.terms);
                self.insert(place, key)
            }
            known => known,
        }
    }

    #[inline]
    fn place(&self, key: u64) -> usize {
        let size = self.slots.len();
        let hash = (key ^ key >> 13).wrapping_mul(self.multiplier);
        let mut place = (hash >> (u64::BITS - size.trailing_zeros())) as usize;
        while { self.slots[place].key } != key && self.slots[place].form != VACANT {
            place = (place + 1) & (size - 1);
        }
        place
    }

    fn insert(&mut self, place: usize, key: u64) -> Form {
        let form = self.ends.len() as Form;
        self.ends.push(self.terms.len());
        self.slots[place] = Slot { key, form };
        if self.ends.len() > self.slots.len() / 8 * 5 {
            let larger = vec![Slot { key: 0, form: VACANT }; self.slots.len() * 2];
            for slot in std::mem::replace(&mut self.slots, larger) {
                if slot.form != VACANT {
                    let place = self.place(slot.key);
                    self.slots[place] = slot;
                }
            }
        }
        form
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.ends[..]) + self.terms.len()
    }

    pub fn into_terms(self) -> Terms {
        Terms { terms: self.terms, ends: self.ends }
    }
}

/// A vocabulary that takes no more forms.
pub struct Terms {
    terms: Vec<u8>,
    ends: Vec<usize>,
}

impl Terms {
    pub fn of(&self, form: Form) -> &[u8] {
        let start = form.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.terms[start..self.ends[form as usize]]
    }

    /// Every form, in the order of their terms.
    pub fn sorted_forms(&self) -> Vec<Form> {
        // Most comparisons end within the first bytes, which are kept at hand.
        let keyed = |form| {
            let mut bytes = self.of(form).iter().copied();
            (u64::from_be_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))), form)
        };
        let mut forms: Vec<_> = (0..self.ends.len() as Form).map(keyed).collect();
        forms.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| self.of(a.1).cmp(self.of(b.1))));
        forms.into_iter().map(|(_, form)| form).collect()
    }
}
