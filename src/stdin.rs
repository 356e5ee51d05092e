//! Piped input, read with a bound on its size and on the wait for it.

use std::io;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::exit::Failure;
use crate::output;

const MAX_BYTES: usize = 32 << 20;
/// Many programs start us with a pipe that they will never write to.
const FIRST_BYTE: Duration = Duration::from_millis(500);
const SILENCE: Duration = Duration::from_secs(10);

/// All of stdin, which the person has asked for with `-`.
pub(crate) fn all() -> Result<String, Failure> {
    text(&read(|_| None)?.0)
}

/// What is piped in beside a prompt, if anything is.
pub(crate) fn offered() -> Result<Option<String>, Failure> {
    if io::IsTerminal::is_terminal(&io::stdin()) {
        return Ok(None);
    }
    let (bytes, ended) = read(|so_far| Some(if so_far == 0 { FIRST_BYTE } else { SILENCE }))?;
    if !ended {
        let taken = if bytes.is_empty() { "none of it" } else { "only its start" };
        output::remark(&format!(
            "warning: stdin is open but silent, so {taken} is attached. `-p -` waits for all of it."
        ));
    }
    Ok(Some(text(&bytes)?).filter(|text| !text.trim().is_empty()))
}

/// The bytes, and whether they reach the end. `patience` is the longest wait after so many bytes.
fn read(patience: impl Fn(usize) -> Option<Duration>) -> Result<(Vec<u8>, bool), Failure> {
    let (stdin, mut bytes, mut chunk) = (io::stdin(), Vec::new(), [0; 16 << 10]);
    loop {
        let wait = patience(bytes.len()).and_then(|wait| Timespec::try_from(wait).ok());
        let ready = rustix::io::retry_on_intr(|| {
            poll(&mut [PollFd::new(&stdin, PollFlags::IN)], wait.as_ref())
        });
        if ready == Ok(0) {
            return Ok((bytes, false));
        }
        match rustix::io::retry_on_intr(|| rustix::io::read(&stdin, &mut chunk)) {
            // `nohup` leaves a stdin that cannot be read.
            Ok(0) | Err(rustix::io::Errno::BADF) => return Ok((bytes, true)),
            Ok(count) => bytes.extend_from_slice(&chunk[..count]),
            Err(error) => return Err(Failure::usage(format!("cannot read stdin: {error}"))),
        }
        if bytes.len() > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(Failure::usage(format!(
                "stdin has more than {limit} MiB. Save it to a file and name that instead."
            )));
        }
    }
}

fn text(bytes: &[u8]) -> Result<String, Failure> {
    let decoded = agentry_text::decode(bytes)
        .map_err(|error| Failure::usage(format!("stdin cannot be used: {error}.")))?;
    Ok(decoded.text().replace("\r\n", "\n"))
}
