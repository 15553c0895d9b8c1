//! Binary quantization of vectors. A sketch has one bit per dimension, which says whether the coordinate is
//! above the mean. Vectors whose sketches have a small Hamming distance are likely to be close, and a sketch
//! is an eighth of a vector's size.

use ai_memory_core::model::Vectors;
use numkong::{Hamming, u1x8};

/// The approximate number of vectors that are sampled to compute the mean.
const SAMPLE_SIZE: usize = 2048;

pub struct Sketches {
    /// The mean vector. Coordinates are compared with it and not with 0, because a model's vectors may share
    /// a bias that makes their signs alike.
    centre: Vec<f32>,
    bits: Vec<u1x8>,
}

impl Sketches {
    /// Builds the sketch of each vector in `bytes`. The vectors must have the same dimension and encoding as
    /// `like`.
    pub fn build(bytes: &[u8], like: &Vectors) -> Self {
        let vectors = bytes.chunks_exact(like.stride());
        let sample = vectors.clone().step_by(vectors.len().div_ceil(SAMPLE_SIZE).max(1));
        let share = 1.0 / sample.len() as f32;
        let mut centre = vec![0.0; like.dimension];
        for vector in sample {
            for (mean, value) in centre.iter_mut().zip(like.coordinates(vector)) {
                *mean += share * value;
            }
        }
        let mut bits = Vec::with_capacity(vectors.len() * like.dimension.div_ceil(8));
        for vector in vectors {
            sketch(like.coordinates(vector), &centre, &mut bits);
        }
        Self { centre, bits }
    }

    pub fn distances(&self, query: &Vectors) -> Distances {
        let mut own = Vec::new();
        sketch(query.coordinates(&query.bytes), &self.centre, &mut own);
        let distance = |other| u1x8::hamming(&own, other).unwrap_or(0) as u16;
        let each: Vec<u16> = self.bits.chunks_exact(own.len()).map(distance).collect();
        let mut histogram = vec![0; query.dimension + 1];
        for distance in each.iter() {
            histogram[usize::from(*distance)] += 1;
        }
        Distances { each, histogram }
    }

    pub fn bytes(&self) -> usize {
        self.bits.len()
    }
}

fn sketch(coordinates: impl Iterator<Item = f32>, centre: &[f32], bits: &mut Vec<u1x8>) {
    let sides: Vec<u8> = coordinates.zip(centre).map(|(value, mean)| u8::from(value > *mean)).collect();
    bits.extend(sides.chunks(8).map(|sides| u1x8(sides.iter().fold(0, |byte, side| byte << 1 | side))));
}

/// The Hamming distances from a query's sketch to each stored sketch.
pub struct Distances {
    each: Vec<u16>,
    /// The number of sketches at each distance.
    histogram: Vec<usize>,
}

impl Distances {
    pub fn len(&self) -> usize {
        self.each.len()
    }

    /// Returns the indices of the `count` nearest sketches and of any that tie with them, in index order.
    pub fn nearest(&self, count: usize) -> impl Iterator<Item = usize> {
        let mut total = 0;
        let farthest = self.histogram.iter().position(|more| {
            total += more;
            total >= count
        });
        let farthest = farthest.map_or(u16::MAX, |distance| distance as u16);
        self.each
            .iter()
            .enumerate()
            .filter(move |(_, distance)| **distance <= farthest)
            .map(|(position, _)| position)
    }
}
