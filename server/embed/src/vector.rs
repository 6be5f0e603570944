//! An embedding, quantized to one byte for each dimension.

#[derive(Clone, Debug)]
pub struct Vector {
    /// Each byte is an `i8`.
    bytes: Box<[u8]>,
    length: f32,
}

impl Vector {
    /// `None` unless the values are finite and not all zero.
    pub fn new(values: &[f32]) -> Option<Self> {
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let byte = |value: &f32| ((value / largest * 127.0).round() as i8).cast_unsigned();
        (largest > 0.0 && values.iter().all(|value| value.is_finite()))
            .then(|| Self::from_bytes(values.iter().map(byte).collect()))
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { length: dot(&bytes, &bytes).sqrt().max(1.0), bytes: bytes.into() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The cosine of their angle, or `None` if their dimensions differ.
    pub fn similarity(&self, other: &Self) -> Option<f32> {
        (self.bytes.len() == other.bytes.len())
            .then(|| dot(&self.bytes, &other.bytes) / (self.length * other.length))
    }
}

fn dot(left: &[u8], right: &[u8]) -> f32 {
    let wide = |byte: &u8| i32::from(byte.cast_signed());
    // Wrapping arithmetic is vectorized in every profile, and needs 130,000 dimensions to wrap.
    let products = left.iter().zip(right).map(|(a, b)| wide(a).wrapping_mul(wide(b)));
    products.fold(0, i32::wrapping_add) as f32
}
