//! Embeddings quantized to one byte per dimension. The database and the search index use the same format.

use numkong::Dot;

const SCALE_BYTES: usize = size_of::<f32>();

/// Concatenated vectors of the same dimension. Each is a little-endian `f32` scale followed by signed bytes.
#[derive(Clone)]
pub struct Vectors {
    pub dimension: usize,
    pub bytes: Vec<u8>,
}

impl Vectors {
    pub fn quantize(vectors: &[Vec<f32>]) -> Self {
        let mut bytes = Vec::new();
        for vector in vectors {
            let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
            bytes.extend((largest / 127.0).to_le_bytes());
            bytes.extend(vector.iter().map(|value| (value / largest * 127.0).round() as i8 as u8));
        }
        Self { dimension: vectors.first().map_or(0, Vec::len), bytes }
    }

    /// Whether the first vector is all zeros, which marks a text that the model rejected.
    pub fn is_blank(&self) -> bool {
        self.bytes[SCALE_BYTES..self.stride()].iter().all(|step| *step == 0)
    }

    /// How many bytes each vector takes.
    pub fn stride(&self) -> usize {
        SCALE_BYTES + self.dimension
    }

    /// Dequantizes the first vector in `bytes`, which must be in the same embedding space as `self`.
    pub fn coordinates<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = f32> + use<'a> {
        let (scale, steps) = split(&bytes[..self.stride()]);
        steps.iter().map(move |step| scale * f32::from(*step))
    }

    /// Returns the dot product of the first vector with each vector in `others`, which must be in the same
    /// embedding space.
    pub fn dot_products<'a>(&'a self, others: &'a [u8]) -> impl ExactSizeIterator<Item = f32> + 'a {
        let size = self.stride();
        let (own_scale, own) = split(&self.bytes[..size]);
        others
            .chunks_exact(size)
            .map(split)
            .map(move |(scale, other)| own_scale * scale * i8::dot(own, other).unwrap_or(0) as f32)
    }
}

fn split(vector: &[u8]) -> (f32, &[i8]) {
    let scale = f32::from_le_bytes(std::array::from_fn(|index| vector[index]));
    (scale, bytemuck::cast_slice(&vector[SCALE_BYTES..]))
}

/// The id of an embedding space. Only vectors in the same space can be compared.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    borsh::BorshSerialize,
    borsh::BorshDeserialize
)]
pub struct Space(pub i64);
