//! Embeddings in a byte for each dimension, the same in the database and in the index.

use numkong::Dot;

const SCALE_BYTES: usize = size_of::<f32>();

/// Vectors of one dimension, end to end. Each is a little-endian `f32` scale, then signed bytes.
#[derive(Clone)]
pub struct Vectors {
    pub dimension: usize,
    pub bytes: Vec<u8>,
}

impl Vectors {
    pub fn of(vectors: &[Vec<f32>]) -> Self {
        let mut bytes = Vec::new();
        for vector in vectors {
            let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
            bytes.extend((largest / 127.0).to_le_bytes());
            bytes.extend(vector.iter().map(|value| (value / largest * 127.0).round() as i8 as u8));
        }
        Self { dimension: vectors.first().map_or(0, Vec::len), bytes }
    }

    /// Whether the first vector is all zeros, as that of a text which the model refuses.
    pub fn is_blank(&self) -> bool {
        self.bytes[SCALE_BYTES..self.stride()].iter().all(|step| *step == 0)
    }

    /// How many bytes each vector takes.
    pub fn stride(&self) -> usize {
        SCALE_BYTES + self.dimension
    }

    /// The coordinates of the first vector in `bytes`, which must be in the same space.
    pub fn coordinates<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = f32> + use<'a> {
        let (scale, steps) = split(&bytes[..self.stride()]);
        steps.iter().map(move |step| scale * f32::from(*step))
    }

    /// The product of the first vector with each of `others`, which must be in the same space.
    pub fn products<'a>(&'a self, others: &'a [u8]) -> impl ExactSizeIterator<Item = f32> + 'a {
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

/// Vectors are compared only within one space.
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
