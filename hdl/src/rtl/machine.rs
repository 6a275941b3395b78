//! State machines, whose states keep their names in the Verilog.

use std::marker::PhantomData;

use super::expr::{Expr, bits_for, named};
use super::module::Module;
use super::netlist::Driver;

/// The states of a machine, which [`states!`] declares. Reset leads to the first.
pub trait States: Copy + PartialEq + 'static {
    const ALL: &[(Self, &str)];
}

/// Declares an enum that is [`States`].
macro_rules! states {
    ($(#[$doc:meta])* enum $name:ident { $($(#[$state_doc:meta])* $state:ident,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        enum $name {
            $($(#[$state_doc])* $state,)+
        }

        impl $crate::rtl::States for $name {
            const ALL: &[(Self, &str)] = &[$((Self::$state, stringify!($state))),+];
        }
    };
}
pub(crate) use states;

/// A state register, for [`Machine::moves`] to drive.
pub struct Machine<S> {
    name: String,
    register: Expr,
    states: PhantomData<S>,
}

impl Module {
    pub fn machine<S: States>(&self, name: &str) -> Machine<S> {
        Machine {
            name: name.into(),
            register: self.later_reg(name, bits_for(S::ALL.len() - 1)),
            states: PhantomData,
        }
    }
}

impl<S: States> Machine<S> {
    fn code(&self, state: S) -> Expr {
        let index = S::ALL
            .iter()
            .position(|(known, _)| *known == state)
            .expect("listed");
        let mut name = self.name.clone();
        for letter in S::ALL[index].1.chars() {
            name.extend(
                letter
                    .is_uppercase()
                    .then_some('_')
                    .into_iter()
                    .chain([letter]),
            );
        }
        named(&name, self.register.width(), index)
    }

    pub fn is(&self, state: S) -> Expr {
        self.register.equals(self.code(state))
    }

    /// Every move: from, when and to. Of those from one state, the first that applies is made.
    pub fn moves(&self, m: &Module, moves: impl IntoIterator<Item = (S, Expr, S)>) {
        let moves: Vec<_> = moves.into_iter().collect();
        for (state, name) in &S::ALL[1..] {
            let is_entered = moves
                .iter()
                .any(|(from, _, to)| to == state && from != state);
            assert!(is_entered, "nothing leads to state {name} of {}", self.name);
        }
        let arm = |&(state, _): &(S, &str)| {
            let exits = moves
                .iter()
                .filter(|(from, when, _)| *from == state && !when.is_all(false));
            let exits = exits.map(|(_, when, to)| (when.clone(), self.code(*to)));
            (self.code(state), exits.collect())
        };
        m.drive(
            &self.register,
            Driver::Machine(S::ALL.iter().map(arm).collect()),
        );
    }
}
