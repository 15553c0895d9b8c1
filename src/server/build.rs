fn main() {
    // A macro embeds this folder, and cargo would not notice a new file in it.
    println!("cargo:rerun-if-changed=console/web");
}
