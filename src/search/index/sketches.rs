//! Vectors in one bit for each dimension, which says on which side of their mean they lie. Two
//! vectors are likely near if their sketches differ in few bits, and sketches are an eighth to read.

use ai_memory_core::model::Vectors;
use numkong::{Hamming, u1x8};

/// The mean is taken of about so many vectors.
const SAMPLE: usize = 2048;

pub struct Sketches {
    /// A model's vectors may all lean one way, and their plain signs would then be alike.
    centre: Vec<f32>,
    bits: Vec<u1x8>,
}

impl Sketches {
    /// Of each vector in `bytes`, which are in the space of `like`.
    pub fn of(bytes: &[u8], like: &Vectors) -> Self {
        let vectors = bytes.chunks_exact(like.stride());
        let sample = vectors.clone().step_by(vectors.len().div_ceil(SAMPLE).max(1));
        let (share, mut centre) = (1.0 / sample.len() as f32, vec![0.0; like.dimension]);
        for vector in sample {
            centre.iter_mut().zip(like.coordinates(vector)).for_each(|(mean, value)| *mean += share * value);
        }
        let mut bits = Vec::with_capacity(vectors.len() * like.dimension.div_ceil(8));
        vectors.for_each(|vector| sketch(like.coordinates(vector), &centre, &mut bits));
        Self { centre, bits }
    }

    pub fn distances(&self, query: &Vectors) -> Distances {
        let mut own = Vec::new();
        sketch(query.coordinates(&query.bytes), &self.centre, &mut own);
        let distance = |other| u1x8::hamming(&own, other).unwrap_or(0) as u16;
        let each: Vec<u16> = self.bits.chunks_exact(own.len()).map(distance).collect();
        let mut counts = vec![0; query.dimension + 1];
        each.iter().for_each(|distance| counts[usize::from(*distance)] += 1);
        Distances { each, counts }
    }

    pub fn bytes(&self) -> usize {
        self.bits.len()
    }
}

fn sketch(coordinates: impl Iterator<Item = f32>, centre: &[f32], bits: &mut Vec<u1x8>) {
    let sides: Vec<u8> = coordinates.zip(centre).map(|(value, mean)| u8::from(value > *mean)).collect();
    bits.extend(sides.chunks(8).map(|sides| u1x8(sides.iter().fold(0, |byte, side| byte << 1 | side))));
}

/// From one sketch to each of the others.
pub struct Distances {
    each: Vec<u16>,
    /// How many there are at each distance.
    counts: Vec<usize>,
}

impl Distances {
    pub fn len(&self) -> usize {
        self.each.len()
    }

    /// The places of the `count` nearest and of those that tie with them, in order.
    pub fn nearest(&self, count: usize) -> impl Iterator<Item = usize> {
        let mut total = 0;
        let farthest = self.counts.iter().position(|more| {
            total += more;
            total >= count
        });
        let farthest = farthest.map_or(u16::MAX, |distance| distance as u16);
        self.each
            .iter()
            .enumerate()
            .filter(move |(_, distance)| **distance <= farthest)
            .map(|(place, _)| place)
    }
}
