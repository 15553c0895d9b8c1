fn main() {
    // A macro embeds these folders, and cargo would not notice a new file in them.
    println!("cargo:rerun-if-changed=sqlite");
    println!("cargo:rerun-if-changed=postgres");
}
