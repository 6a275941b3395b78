//! The calls into C++. Every `unsafe` of the project is here.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{io, ptr, slice};

use libloading::os::unix as dl;
use runtime::Vcd;
pub use runtime::load_runtime;

use crate::{Error, Port};

type Handle = *mut c_void;

/// The functions of cpp/shim.cpp in one model.
pub struct Library {
    ports: Vec<Port>,
    new: unsafe extern "C" fn(c_int, *mut *mut u8) -> Handle,
    eval: unsafe extern "C" fn(Handle) -> *const c_char,
    trace: unsafe extern "C" fn(Handle, Handle),
    delete: unsafe extern "C" fn(Handle),
}

/// Libraries stay loaded, because the runtime keeps pointers to their code.
fn open(path: &Path, scope: c_int) -> Result<&'static dl::Library, Error> {
    // SAFETY: the file is one that this crate compiled, and its initialisers are Verilator's.
    match unsafe { dl::Library::open(Some(path), dl::RTLD_NOW | scope) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => Err(Error::Build(format!(
            "cannot load a model: {error}; if it is damaged, delete {}",
            path.parent().unwrap_or(path).display()
        ))),
    }
}

/// # Safety
/// `T` must be the type of the function `name`.
unsafe fn function<T: Copy>(library: &dl::Library, name: &str) -> Result<T, Error> {
    // SAFETY: the caller's promise.
    let symbol = unsafe { library.get::<T>(name.as_bytes()) };
    symbol
        .map(|symbol| *symbol)
        .map_err(|error| Error::Build(error.to_string()))
}

impl Library {
    pub fn open(path: &Path) -> Result<&'static Self, Error> {
        let library = open(path, dl::RTLD_LOCAL)?;
        let port = |line: &str| {
            let mut words = line.split(' ');
            Some(Port {
                name: words.next()?.into(),
                width: words.next()?.parse().ok()?,
                is_input: words.next()? == "in",
            })
        };
        // SAFETY: the types are those of the shim, whose text is part of the cache key, and the
        // port table is a string literal.
        let library = unsafe {
            let table: unsafe extern "C" fn() -> *const c_char =
                function(library, "ibforge_ports")?;
            let table = CStr::from_ptr(table()).to_string_lossy();
            Self {
                ports: table.lines().filter_map(port).collect(),
                new: function(library, "ibforge_new")?,
                eval: function(library, "ibforge_eval")?,
                trace: function(library, "ibforge_trace")?,
                delete: function(library, "ibforge_delete")?,
            }
        };
        Ok(Box::leak(Box::new(library)))
    }

    pub fn ports(&self) -> &[Port] {
        &self.ports
    }
}

/// One C++ model object. Verilator stores a port as little-endian words, so it reads as bytes.
pub struct Instance {
    library: &'static Library,
    handle: Handle,
    ports: Vec<(*mut u8, usize)>,
    vcd: Option<Vcd>,
}

const _: () = assert!(cfg!(target_endian = "little"));

impl Instance {
    pub fn new(library: &'static Library, seed: u64) -> Self {
        // Seeding any context restarts the random sequence of every thread.
        static SEEDING: Mutex<()> = Mutex::new(());
        let _alone = SEEDING.lock().unwrap_or_else(PoisonError::into_inner);
        // Verilator takes 0 to mean a seed of its own choosing.
        let seed = (seed % 0x7fff_fffe) as c_int + 1;
        let mut addresses = vec![ptr::null_mut(); library.ports.len()];
        // SAFETY: the shim writes one address for each line of its port table.
        let handle = unsafe { (library.new)(seed, addresses.as_mut_ptr()) };
        let sizes = library.ports.iter().map(|port| port.width.div_ceil(8));
        Self {
            library,
            handle,
            ports: addresses.into_iter().zip(sizes).collect(),
            vcd: None,
        }
    }

    pub fn trace(&mut self, path: &Path) -> io::Result<()> {
        // Verilator does not say why a file cannot be opened.
        File::create(path)?;
        let vcd = self.vcd.insert(Vcd::new()?);
        // SAFETY: both objects are alive, and `drop` deletes the writer first.
        unsafe { (self.library.trace)(self.handle, vcd.handle()) };
        vcd.open(path)
    }

    #[inline]
    pub fn port(&self, index: usize) -> &[u8] {
        let (address, size) = self.ports[index];
        // SAFETY: the port lives as long as the model, which changes it only in `eval`.
        unsafe { slice::from_raw_parts(address, size) }
    }

    #[inline]
    pub fn port_mut(&mut self, index: usize) -> &mut [u8] {
        let (address, size) = self.ports[index];
        // SAFETY: as in `port`, and the borrow of `self` is exclusive.
        unsafe { slice::from_raw_parts_mut(address, size) }
    }

    /// Lets the logic settle, or says why the design cannot go on.
    pub fn eval(&mut self) -> Result<(), String> {
        // SAFETY: the handle is alive, and the shim lets no exception out.
        let error = unsafe { (self.library.eval)(self.handle) };
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the shim returns a terminated string that lives as long as the handle.
        let error = unsafe { CStr::from_ptr(error) }.to_string_lossy();
        // It is the design's own text, on its way to a terminal.
        Err(error.trim().replace(char::is_control, " "))
    }

    /// Records the state at `time` in the waves, if there are any.
    pub fn dump(&mut self, time: u64) -> io::Result<()> {
        self.vcd.as_mut().map_or(Ok(()), |vcd| vcd.dump(time))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.vcd = None;
        // SAFETY: the handle is not used again.
        unsafe { (self.library.delete)(self.handle) };
    }
}

/// The runtime that is compiled on first use from cpp/runtime.cpp.
#[cfg(not(feature = "verilated"))]
mod runtime {
    use std::ffi::{CString, c_char, c_int};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::sync::OnceLock;
    use std::{io, ptr};

    use super::{Handle, dl, function};
    use crate::Error;
    use crate::toolchain::Toolchain;

    struct Functions {
        new: unsafe extern "C" fn(*mut Handle) -> Handle,
        open: unsafe extern "C" fn(Handle, *const c_char) -> c_int,
        dump: unsafe extern "C" fn(Handle, u64) -> c_int,
        delete: unsafe extern "C" fn(Handle),
    }

    static LOADED: OnceLock<Functions> = OnceLock::new();

    pub fn load_runtime(toolchain: &Toolchain) -> Result<(), Error> {
        if LOADED.get().is_none() {
            let library = super::open(&toolchain.runtime()?, dl::RTLD_GLOBAL)?;
            // SAFETY: the types are those of the source, which is part of the cache key.
            let functions = unsafe {
                Functions {
                    new: function(library, "ibforge_vcd_new")?,
                    open: function(library, "ibforge_vcd_open")?,
                    dump: function(library, "ibforge_vcd_dump")?,
                    delete: function(library, "ibforge_vcd_delete")?,
                }
            };
            LOADED.get_or_init(|| functions);
        }
        Ok(())
    }

    pub struct Vcd {
        waves: Handle,
        /// Verilator's writer, inside `waves`.
        writer: Handle,
        functions: &'static Functions,
    }

    fn checked(errno: c_int) -> io::Result<()> {
        match errno {
            0 => Ok(()),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }

    impl Vcd {
        pub fn new() -> io::Result<Self> {
            let functions = LOADED.get().ok_or(io::ErrorKind::NotFound)?;
            let mut writer = ptr::null_mut();
            // SAFETY: a constructor, which writes one address.
            let waves = unsafe { (functions.new)(&mut writer) };
            Ok(Self {
                waves,
                writer,
                functions,
            })
        }

        pub fn handle(&self) -> Handle {
            self.writer
        }

        pub fn open(&mut self, path: &Path) -> io::Result<()> {
            // Verilator reads a leading `|` as a pipe.
            let path = CString::new(std::path::absolute(path)?.as_os_str().as_bytes())?;
            // SAFETY: the writer is alive, and it copies the name.
            checked(unsafe { (self.functions.open)(self.waves, path.as_ptr()) })
        }

        pub fn dump(&mut self, time: u64) -> io::Result<()> {
            // SAFETY: the writer and the model that it reads are alive.
            checked(unsafe { (self.functions.dump)(self.waves, time) })
        }
    }

    impl Drop for Vcd {
        fn drop(&mut self) {
            // SAFETY: the handle is not used again.
            unsafe { (self.functions.delete)(self.waves) };
        }
    }
}

/// The runtime that the `verilated` crate linked into the executable.
#[cfg(feature = "verilated")]
mod runtime {
    use std::io;
    use std::path::Path;

    use super::{Handle, dl};
    use crate::Error;
    use crate::toolchain::Toolchain;

    pub fn load_runtime(toolchain: &Toolchain) -> Result<(), Error> {
        let linked = env!("LINKED_VERILATOR");
        if toolchain.version != linked {
            return Err(Error::Build(format!(
                "this program holds the runtime of `{linked}` but finds `{}`: \
                 build it again, or without the `verilated` feature",
                toolchain.version
            )));
        }
        // The call also makes the linker keep the runtime.
        let product = verilated::product_name().to_string_lossy();
        // SAFETY: the symbol is only looked up.
        if unsafe { dl::Library::this().get::<Handle>(b"verilated_product_name") }.is_err() {
            return Err(Error::Build(format!(
                "models cannot see the {product} runtime: link this program with -rdynamic"
            )));
        }
        Ok(())
    }

    pub struct Vcd(verilated::vcd::Vcd);

    impl Vcd {
        pub fn new() -> io::Result<Self> {
            Ok(Self(verilated::vcd::Vcd::default()))
        }

        pub fn handle(&self) -> Handle {
            self.0.0.cast()
        }

        pub fn open(&mut self, path: &Path) -> io::Result<()> {
            self.0.open(std::path::absolute(path)?)
        }

        pub fn dump(&mut self, time: u64) -> io::Result<()> {
            self.0.dump(time);
            Ok(())
        }
    }
}
