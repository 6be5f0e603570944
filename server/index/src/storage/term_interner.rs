//! Gives a number to each distinct token that one field has in one segment.

use std::hash::{BuildHasher, RandomState};

/// The number of a token as it is written. `Retry`, `retry` and `retries` are three forms of one
/// term.
pub type Form = u32;

const VACANT: Form = Form::MAX;
const INITIAL_BUCKETS: usize = 1 << 10;

/// Packed, since a lookup's cost is whether its bucket is in the processor's cache.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Bucket {
    key: u64,
    form: Form,
}

/// An open-addressed table, so that a known form costs one memory access and no spelling.
pub struct TermInterner {
    buckets: Vec<Bucket>,
    /// Odd and random, so that no text can be made to crowd the table.
    multiplier: u64,
    /// Every form's term, back to back, and where each ends.
    terms: Vec<u8>,
    ends: Vec<usize>,
}

impl Default for TermInterner {
    fn default() -> Self {
        Self {
            buckets: vec![Bucket { key: 0, form: VACANT }; INITIAL_BUCKETS],
            multiplier: RandomState::new().hash_one(0) | 1,
            terms: Vec::new(),
            ends: Vec::new(),
        }
    }
}

impl TermInterner {
    /// The form that `key` identifies. For a new one, `spell` must append its term.
    #[inline]
    pub fn form(&mut self, key: u64, spell: impl FnOnce(&mut Vec<u8>)) -> Form {
        let position = self.position(key);
        match self.buckets[position].form {
            VACANT => {
                spell(&mut self.terms);
                self.insert(position, key)
            }
            known => known,
        }
    }

    #[inline]
    fn position(&self, key: u64) -> usize {
        let size = self.buckets.len();
        let hash = (key ^ key >> 13).wrapping_mul(self.multiplier);
        let mut position = (hash >> (u64::BITS - size.trailing_zeros())) as usize;
        while { self.buckets[position].key } != key && self.buckets[position].form != VACANT {
            position = (position + 1) & (size - 1);
        }
        position
    }

    fn insert(&mut self, position: usize, key: u64) -> Form {
        let form = self.ends.len() as Form;
        self.ends.push(self.terms.len());
        self.buckets[position] = Bucket { key, form };
        if self.ends.len() > self.buckets.len() / 8 * 5 {
            let larger = vec![Bucket { key: 0, form: VACANT }; self.buckets.len() * 2];
            for bucket in std::mem::replace(&mut self.buckets, larger) {
                if bucket.form != VACANT {
                    let position = self.position(bucket.key);
                    self.buckets[position] = bucket;
                }
            }
        }
        form
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..]) + size_of_val(&self.ends[..]) + self.terms.len()
    }

    pub fn into_terms(self) -> Terms {
        Terms { terms: self.terms, ends: self.ends }
    }
}

/// The terms of a finished [`TermInterner`].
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
