//! A compiled application.

use ibforge_hdl::{App, Config};
use ibforge_model::Transport;
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Limits, Listener, Qp, Settings};
use ibforge_sim::{Design, Model};

use crate::Error;

pub struct AppDut {
    pub app: App,
    pub(super) model: Model,
}

impl AppDut {
    pub fn generated(app: App, config: &Config) -> Result<Self, Error> {
        let core = app.core(config)?;
        let model = Design::new(&core.module, &core.verilog).build()?;
        Ok(Self { app, model })
    }
}

/// Gives an application a listener if it has none, with a QP that waits or else a new one.
pub fn listen_for(app: App, settings: &mut Settings, limits: &Limits) -> Result<(), Error> {
    let port = app.port();
    if let Some(listener) = settings.listeners.iter().find(|it| it.port == port) {
        let what = format!(
            "{app} takes one connection at a time, so [[listen]] on port {port} needs exactly one QP"
        );
        return if listener.qps.len() == 1 {
            Ok(())
        } else {
            Err(Error::Input(what))
        };
    }
    let is_listed = |qp: &Qp| {
        settings
            .listeners
            .iter()
            .any(|it| it.qps.contains(&qp.number))
    };
    let waiting = settings
        .qps
        .iter()
        .find(|qp| qp.awaits_connection(limits) && !is_listed(qp));
    let number = match waiting {
        Some(qp) => qp.number,
        None => {
            let is_unused = |new: &QpNumber| {
                settings
                    .qps
                    .iter()
                    .all(|qp| limits.qp_index(qp.number) != limits.qp_index(*new))
            };
            let number = (2..).take(limits.qps).map(QpNumber).find(is_unused);
            let number = number.ok_or_else(|| {
                Error::Input(format!("no QP is left for {app}; --qps gives more"))
            })?;
            let mut qp = Qp::new(number, Transport::Rc);
            qp.p_key = settings.p_keys.first().copied().unwrap_or_default();
            settings.qps.push(qp);
            number
        }
    };
    settings.listeners.push(Listener::new(port, vec![number]));
    Ok(())
}
