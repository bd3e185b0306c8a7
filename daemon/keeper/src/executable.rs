//! A program in the form that `execve` takes, so that executing it allocates nothing.

use std::ffi::CString;
use std::io;

use memmap2::MmapMut;

use crate::protocol::Program;
use crate::signals;

const POINTER: usize = size_of::<usize>();

pub struct Executable {
    path: CString,
    /// The pointers to the arguments and to the environment, each list ended by a null one, and then their strings.
    /// This is not on the heap, which would keep the pages for as long as the keeper lives.
    memory: MmapMut,
    arguments: usize,
}

impl Executable {
    pub fn of(program: &Program) -> io::Result<Self> {
        let lists = [&program.arguments, &program.environment];
        if lists.into_iter().flatten().any(|string| string.contains(&0)) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let table_size: usize = lists.iter().map(|list| (list.len() + 1) * POINTER).sum();
        let text_size: usize = lists.into_iter().flatten().map(|string| string.len() + 1).sum();
        // New memory is all zeros, so what ends a list or a string is only skipped.
        let mut memory = MmapMut::map_anon(table_size + text_size)?;
        let (table, mut text) = memory.split_at_mut(table_size);
        let mut pointers = table.chunks_exact_mut(POINTER);
        for list in lists {
            for (string, pointer) in list.iter().zip(&mut pointers) {
                pointer.copy_from_slice(&text.as_ptr().expose_provenance().to_ne_bytes());
                text[..string.len()].copy_from_slice(string);
                text = &mut text[string.len() + 1..];
            }
            pointers.next();
        }
        Ok(Self { path: CString::new(&program.path[..])?, memory, arguments: program.arguments.len() })
    }

    pub fn execute(&self) -> io::Error {
        let arguments = self.memory.as_ptr();
        let environment = self.memory[(self.arguments + 1) * POINTER..].as_ptr();
        signals::restore_defaults();
        // SAFETY: both arrays end in a null pointer, and their strings outlive the call.
        unsafe { libc::execve(self.path.as_ptr(), arguments.cast(), environment.cast()) };
        io::Error::last_os_error()
    }
}
