use std::io::{BufRead, BufReader, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::mpsc;

use agentry_sandbox::{Child, Command, Profile, Promise, Sandbox, Stdio};
use tokio::io::AsyncWriteExt;

use crate::scene::{DEADLINE, Scene, bash, finish, next_line, rest_of_output};

/// Leaves processes that ignore SIGTERM, one of them an orphan in a session of its own.
const STUBBORN: &str = if cfg!(target_os = "linux") {
    "trap '' TERM HUP; sleep 300 & (setsid sh -c 'echo ready; exec sleep 300' &); wait"
} else {
    "trap '' TERM HUP; sleep 300 & (sh -c 'echo ready; exec sleep 300' &); wait"
};

/// `line` unconfined, and in the sandbox if there is one.
async fn both_ways(line: &str) -> Vec<(Child, Option<Scene>)> {
    let mut children = vec![(bash(line).spawn().await.unwrap(), None)];
    if let Some(scene) = Scene::new(Promise::Writes) {
        children.push((scene.start(line).await, Some(scene)));
    }
    children
}

#[tokio::test]
async fn streams_and_status_are_the_programs_own() {
    let command = bash("cat; echo b >&2; echo c; exit 7").stdin(Stdio::Piped);
    let mut child = command.spawn().await.unwrap();
    child.stdin.take().unwrap().write_all(b"a\n").await.unwrap();
    assert_eq!(rest_of_output(&mut child).await, "a\nb\nc\n");
    assert_eq!(child.wait().await.unwrap().code(), Some(7));

    // We ignore SIGPIPE, and a warden blocks all signals; the program must inherit neither.
    for (mut child, _scene) in both_ways("kill -PIPE $$; sleep 300").await {
        assert_eq!(child.wait().await.unwrap().signal(), Some(13));
    }
}

#[tokio::test]
async fn a_failed_start_names_its_cause() {
    for (command, kind, words) in [
        (Command::new("no-such-program"), ErrorKind::NotFound, "not on PATH"),
        (Command::new("/no/such/program"), ErrorKind::NotFound, "run /no/such/program"),
        (bash("").current_dir("/no/such/folder"), ErrorKind::NotFound, "enter /no/such/folder"),
        (bash("\0"), ErrorKind::InvalidInput, "NUL"),
    ] {
        let error = command.spawn().await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn what_the_first_process_leaves_is_still_owned() {
    for (mut child, _scene) in both_ways("sleep 300 & exit 3").await {
        assert_eq!(child.wait().await.unwrap().code(), Some(3));
        assert!(!child.is_gone());
        assert_eq!(child.stop().await.code(), Some(3));
        assert_eq!(rest_of_output(&mut child).await, "");
    }
}

#[tokio::test]
async fn stopping_lets_no_later_part_of_a_line_run() {
    for (mut child, _scene) in both_ways("sh -c 'echo ready; sleep 300; echo x'; echo y").await {
        next_line(&mut child).await;
        assert!(!child.stop().await.success());
        assert_eq!(rest_of_output(&mut child).await, "");
    }
}

#[tokio::test]
async fn stopping_or_dropping_ends_even_stubborn_processes() {
    for (mut child, _scene) in both_ways(STUBBORN).await {
        next_line(&mut child).await;
        assert_eq!(child.stop().await.signal(), Some(9));
        rest_of_output(&mut child).await;
    }
    for (mut child, _scene) in both_ways(STUBBORN).await {
        next_line(&mut child).await;
        let mut watcher = bash("").spawn().await.unwrap();
        watcher.stdout = child.stdout.take();
        drop(child);
        rest_of_output(&mut watcher).await;
    }
}

#[tokio::test]
async fn a_command_that_kills_its_warden_is_ended_and_the_next_one_runs() {
    for (mut child, scene) in both_ways("read -r -t 0.2 < <(sleep 300); kill -9 $PPID; wait").await
    {
        assert_eq!(child.wait().await.unwrap().signal(), Some(9));
        child.stop().await;
        rest_of_output(&mut child).await;
        if let Some(scene) = scene {
            scene.allows("true").await;
        }
    }
}

#[tokio::test]
async fn a_command_that_stops_its_warden_can_still_be_ended() {
    for (mut child, _scene) in both_ways("sleep 0.2; kill -STOP $PPID; echo ready; sleep 300").await
    {
        next_line(&mut child).await;
        assert!(!child.stop().await.success());
        rest_of_output(&mut child).await;
    }
}

#[tokio::test]
async fn a_command_holds_no_descriptor_of_another() {
    let mut first = bash("cat").stdin(Stdio::Piped).spawn().await.unwrap();
    let _second = both_ways("sleep 300").await;
    drop(first.stdin.take());
    assert!(finish(first).await.0);
}

/// The owner is this test, run again in a process that can be killed.
#[tokio::test]
async fn nothing_outlives_its_owner() {
    const NAME: &str = "ownership::nothing_outlives_its_owner";
    if let Ok(work) = std::env::var("OWNER_WORK") {
        return own(work.as_ref(), std::env::var_os("OWNER_CONFINES").is_some()).await;
    }
    let confined = agentry_sandbox::is_available().then_some("OWNER_CONFINES");
    for mode in ["OWNER_FREE"].into_iter().chain(confined) {
        for signal in ["KILL", "TERM", "HUP"] {
            let [work, temp] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let own = std::env::current_exe().unwrap();
            let own = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { own };
            let mut owner = std::process::Command::new(own);
            owner.args(["--exact", NAME]).env_clear().env(mode, "1");
            owner.env("OWNER_WORK", work.path()).env("TMPDIR", temp.path());
            owner.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::piped());
            let mut owner = owner.spawn().unwrap();
            let mut lines = BufReader::new(owner.stderr.take().unwrap()).lines();
            assert_eq!(lines.next().unwrap().unwrap(), "ready");

            let kill = bash(&format!("kill -{signal} {}", owner.id())).spawn().await.unwrap();
            assert!(finish(kill).await.0);
            let (sender, closed) = mpsc::channel();
            std::thread::spawn(move || sender.send(lines.count()));
            closed.recv_timeout(DEADLINE).expect("a process lives on");
            owner.wait().unwrap();
            let is_littered = || work.path().join(".agent").exists();
            let tidy = async {
                while is_littered() {
                    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
                }
            };
            tokio::time::timeout(DEADLINE, tidy).await.expect("a placeholder was left");
        }
    }
}

/// The supervisor and the owner are this test binary, run again.
#[cfg(target_os = "linux")]
#[test]
fn a_supervisor_can_collect_what_a_killed_owner_leaves_one_by_one() {
    const NAME: &str = "ownership::a_supervisor_can_collect_what_a_killed_owner_leaves_one_by_one";
    if let Ok(order) = std::env::var("SUPERVISOR_ORDER") {
        return supervise(&order);
    }
    for order in ["oldest first", "newest first"] {
        if Scene::new(Promise::PrivateLoopback).is_none() {
            return;
        }
        let [work, temp] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut supervisor = std::process::Command::new("/proc/self/exe");
        supervisor.args(["--exact", NAME]).env_clear().env("SUPERVISOR_ORDER", order);
        supervisor.env("OWNER_WORK", work.path()).env("TMPDIR", temp.path());
        let output = supervisor.env("OWNER_CONFINES", "1").output().unwrap();
        assert!(output.status.success(), "{order}: {}", String::from_utf8_lossy(&output.stdout));
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "std can neither adopt nor collect a process that it did not start")]
fn supervise(order: &str) {
    // SAFETY: takes no pointer.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) }, 0);
    let mut owner = std::process::Command::new("/proc/self/exe");
    owner.args(["--exact", "ownership::nothing_outlives_its_owner"]);
    owner.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::piped());
    let mut owner = owner.spawn().unwrap();
    let mut lines = BufReader::new(owner.stderr.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    owner.kill().unwrap();
    owner.wait().unwrap();

    let adopted = || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap();
        let lists = threads.map(|it| std::fs::read_to_string(it.unwrap().path().join("children")));
        let lists: String = lists.map(Result::unwrap).collect();
        let mut pids: Vec<i32> = lists.split_whitespace().map(|pid| pid.parse().unwrap()).collect();
        pids.sort_unstable();
        if order == "oldest first" { pids.first().copied() } else { pids.pop() }
    };
    let (started, mut collected) = (std::time::Instant::now(), 0);
    while let Some(pid) = adopted() {
        // SAFETY: the only pointer is null.
        while unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WNOHANG) } == 0 {
            assert!(started.elapsed() < DEADLINE, "process {pid} does not end");
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        collected += 1;
    }
    assert!(collected >= 2, "the keeper and a warden were to be adopted");
}

async fn own(work: &Path, confines: bool) {
    let stderr = std::io::stderr().as_fd().try_clone_to_owned().unwrap();
    let command = bash(STUBBORN).current_dir(work).stdout(Stdio::File(stderr.into()));
    let (writable, protected) = (vec![work.into()], vec![work.join(".agent")]);
    let sandbox = Sandbox::new();
    let child = match confines {
        true => sandbox.spawn(command, Profile { writable, protected, ..Profile::default() }).await,
        false => command.spawn().await,
    };
    child.unwrap().wait().await.unwrap();
}
