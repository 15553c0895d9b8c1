//! Reads tensors from a safetensors file as they are needed.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

const MAX_HEADER_BYTES: u64 = 16 << 20;
const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 64;

pub struct Weights {
    file: Mutex<File>,
    tensors: Metadata,
    data_start: u64,
}

/// A tensor's place in the file.
pub struct Tensor {
    start: usize,
    dtype: Dtype,
    rows: usize,
    columns: usize,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length).context("too short for a safetensors file")?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= MAX_HEADER_BYTES, "not a safetensors file (is it a Git LFS pointer?)");
        let mut header = vec![0; length as usize];
        file.read_exact(&mut header).context("the file is cut short")?;
        let tensors: Metadata = serde_json::from_slice(&header).context("not a safetensors file")?;
        let data_start = 8 + length;
        ensure!(file.metadata()?.len() >= data_start + tensors.data_len() as u64, "the file is cut short");
        Ok(Self { file: Mutex::new(file), tensors, data_start })
    }

    pub fn find(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let info =
            ["", "bert.", "roberta."].iter().find_map(|prefix| self.tensors.info(&format!("{prefix}{name}")));
        let info = info.with_context(|| format!("no tensor `{name}`"))?;
        ensure!(info.shape == shape, "`{name}` has the shape {:?}, not {shape:?}", info.shape);
        let (rows, columns) = match *shape {
            [rows, columns] => (rows, columns),
            _ => (1, shape.iter().product()),
        };
        Ok(Tensor { start: info.data_offsets.0, dtype: info.dtype, rows, columns })
    }

    pub fn whole(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.find(name, shape)?;
        self.numbers(&tensor, 0, tensor.rows * tensor.columns)
    }

    pub fn row(&self, tensor: &Tensor, row: usize) -> Result<Vec<f32>> {
        ensure!(row < tensor.rows, "the tokenizer does not belong to these weights");
        self.numbers(tensor, row * tensor.columns, tensor.columns)
    }

    /// A few bytes from all over the data. Any training changes some of them.
    pub fn sample(&self) -> Result<Vec<u8>> {
        let step = self.tensors.data_len() / SAMPLES;
        let samples = (0..SAMPLES).map(|index| self.bytes(index * step, SAMPLE_BYTES.min(step)));
        Ok(samples.collect::<Result<Vec<_>>>()?.concat())
    }

    fn numbers(&self, tensor: &Tensor, first: usize, count: usize) -> Result<Vec<f32>> {
        let size = tensor.dtype.bitsize() / 8;
        let bytes = self.bytes(tensor.start + first * size, count * size)?;
        let halves = bytes.as_chunks().0.iter();
        Ok(match tensor.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|number| f32::from_le_bytes(*number)).collect(),
            Dtype::F16 => halves.map(|number| f16::from_le_bytes(*number).to_f32()).collect(),
            Dtype::BF16 => halves.map(|number| bf16::from_le_bytes(*number).to_f32()).collect(),
            other => bail!("weights of the type {other} are not supported"),
        })
    }

    fn bytes(&self, start: usize, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.data_start + start as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
