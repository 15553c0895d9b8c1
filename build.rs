fn main() {
    // `sqlx::migrate!` embeds these files, and cargo would not notice a new one.
    println!("cargo:rerun-if-changed=migrations");
}
