//! A configuration's own headers and opcodes, in the model's terms.

use ibforge_hdl::Config;
use ibforge_model::{Catalog, Options};

/// The model's own reading of the configuration's text.
pub fn catalog(config: &Config) -> Catalog {
    Catalog::from_toml(&config.to_toml()).unwrap_or_else(|error| {
        // Whoever generates a core from it reports the fault.
        let is_refused = config.check_description().is_err();
        assert!(
            is_refused,
            "only the model refuses the description: {error}"
        );
        Catalog::default()
    })
}

/// The options of a core that has this description and leaves nothing out.
pub fn full_options(catalog: Catalog) -> Options {
    let mut options = Options::default();
    options.catalog = catalog;
    options
}
