//! What the commands that read or print packets have in common.

mod causes;
mod filter;
mod input;
mod listing;
pub mod output;
mod records;
mod summary;
mod table;
mod tree;
mod tunnels;
mod vendors;

pub use causes::Causes;
pub use filter::{Ends, Filter};
pub use input::{Capture, Input, lookalike, read_settings, settings_error};
pub use listing::{Listing, Style};
pub use records::Records;
pub use tunnels::Tunnels;
pub use vendors::Reader;

use ibforge_hdl::{Config, Vendor};
use ibforge_model::{Link, Options};
use ibforge_testbench::dut::Target;

use crate::core_options::CoreOptions;

/// The generator's name for a link.
pub fn hdl_link(link: Link) -> ibforge_hdl::Link {
    match link {
        Link::Opa => ibforge_hdl::Link::Opa,
        Link::Roce => ibforge_hdl::Link::Roce,
        _ => ibforge_hdl::Link::Ib,
    }
}

/// The core's configuration on some link that suits its options, and whether the user chose that link.
fn any_config(core: &CoreOptions) -> anyhow::Result<(Config, bool)> {
    let tries = [Link::Ib, Link::Opa, Link::Roce].map(|link| (link, core.config(hdl_link(link))));
    let chosen = tries.iter().any(|(default, config)| {
        config
            .as_ref()
            .is_ok_and(|config| config.link != hdl_link(*default))
    });
    let [(_, ib), (_, opa), (_, roce)] = tries;
    Ok((ib.or_else(|error| opa.or(roce).map_err(|_| error))?, chosen))
}

/// The link that a flag or the configuration file names, if either does.
pub fn chosen_link(core: &CoreOptions) -> anyhow::Result<Option<Link>> {
    let (config, chosen) = any_config(core)?;
    Ok(chosen.then(|| Target::new(&config).link))
}

/// What the model must know about the core. It is the same on every link.
pub fn model_options(core: &CoreOptions) -> anyhow::Result<Options> {
    Ok(Target::new(&any_config(core)?.0).options)
}

/// The same with a vendor's transport, if the user has left that choice open.
pub fn options_with(core: &CoreOptions, vendor: Vendor) -> Option<Options> {
    model_options(&core.with_vendor(vendor)?).ok()
}
