//! `cargo bench --features benches`

use criterion::Criterion;

/// The binary's own.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    ai_memory_cli::hot_paths(|name, run| {
        criterion.bench_function(name, |bencher| bencher.iter(&mut *run));
    })?;
    criterion.final_summary();
    Ok(())
}
