//! What the commands that read or print packets have in common.

mod input;
mod listing;
pub mod output;
mod tree;

pub use input::{Capture, Input};
pub use listing::{Listing, Style};

use ibforge_hdl::Config;
use ibforge_model::{Link, Options};

use crate::core_options::CoreOptions;

/// The generator's name for a link.
pub fn hdl_link(link: Link) -> ibforge_hdl::Link {
    match link {
        Link::Opa => ibforge_hdl::Link::Opa,
        Link::Roce => ibforge_hdl::Link::Roce,
        _ => ibforge_hdl::Link::Ib,
    }
}

/// The link that a flag or the configuration file names, if either does.
pub fn chosen_link(core: &CoreOptions) -> anyhow::Result<Option<Link>> {
    let link_on = |default| core.config(hdl_link(default)).map(|config| config.link);
    let (on_ib, on_roce) = (link_on(Link::Ib), link_on(Link::Roce));
    let named = match (on_ib, on_roce) {
        (Err(error), Err(_)) => return Err(error),
        (Ok(a), Ok(b)) if a == b => a,
        _ => return Ok(None),
    };
    Ok([Link::Ib, Link::Opa, Link::Roce]
        .into_iter()
        .find(|&link| hdl_link(link) == named))
}

/// What the model must know about a core.
pub fn model_options(config: &Config) -> Options {
    let mut options = Options::default();
    let names = config.transports.iter().map(ToString::to_string);
    options.transports = names.filter_map(|name| name.parse().ok()).collect();
    options.grh = config.grh;
    options
}
