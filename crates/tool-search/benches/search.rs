//! The search against `rg` in the same run, on the tree that `LINUX_TREE` names.
//!
//! It fails if a result differs from `rg`'s. Runs alternate, and times are medians.
#![allow(clippy::print_stdout, reason = "a benchmark reports on stdout")]

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use agentry_tool_search::{Pattern, Search, Workspace, index};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const RUNS: usize = 5;
const IDENTIFIERS: [&str; 6] = [
    "tcp_v4_syn_recv_sock",
    "ext4_journal_start_with_reserve",
    "kvm_vcpu_ioctl_set_cpuid",
    "schedule_timeout_idle",
    "btrfs_search_old_slot",
    "drm_gem_shmem_create",
];
/// Each with a flag of `rg`'s.
const PATTERNS: [(&str, &str); 10] = [
    ("-s", "tcp_v4_syn_recv_sock"),
    ("-s", "EXPORT_SYMBOL_GPL"),
    ("-i", "linus torvalds"),
    ("-F", "->i_op->"),
    ("-s", r"\b[A-Z]+_SUSPEND\b"),
    ("-s", "ERR_SYS|PME_TURN_OFF|LINK_REQ_RST"),
    ("-s", r"^static inline void \w+_unlock\(.*\)$"),
    ("-s", r"\p{Greek}"),
    ("-i", "björn|jürgen"),
    ("-U", r"rcu_read_lock\(\);\n\s*list_for_each"),
];
const GLOBS: [&str; 3] = ["**/*.rs", "**/Kconfig", "**/*usb*.{c,h}"];

fn main() -> Result {
    println!(
        "| Search | Ours, ms | Other, ms | Times faster | In CPU time |\n|---|---|---|---|---|"
    );
    growth()?;
    let Some(tree) = env::var_os("LINUX_TREE") else {
        println!("\nSet LINUX_TREE to a Linux source tree to compare with `rg`.");
        return Ok(());
    };
    let (plain, indexed) = (Workspace::open(&tree)?, Workspace::open(&tree)?);
    index::disable(&plain);
    let root = plain.root();
    for (flag, text) in [PATTERNS[0], PATTERNS[1], PATTERNS[2], PATTERNS[4]] {
        let ours = || Ok(Search::new(&plain).grep(&pattern(flag, text))?);
        race(&format!("Cold `{flag} {text}`"), ours, || rg(root, &["-n", flag, "-e", text]))?;
    }
    glob_race("Cold", &plain, GLOBS[0])?;

    let (before, started) = (resident_mib(), Instant::now());
    let coverage = index::build(&indexed).ok_or("this tree cannot be indexed")?;
    let (took, grown) = (started.elapsed(), resident_mib().saturating_sub(before));
    for text in IDENTIFIERS {
        let ours = || Ok(Search::new(&indexed).grep(&Pattern::regex(text))?);
        race(&format!("Repeated `{text}`"), ours, || rg(root, &["-n", "-e", text]))?;
    }
    GLOBS.iter().try_for_each(|glob| glob_race("Repeated", &indexed, glob))?;
    let index::Coverage { files, covered, bytes, .. } = coverage;
    println!("\nThe index covers {covered} of {files} files after {took:.1?}.");
    println!("It counts {} MiB, and the process grew by {grown} MiB.", bytes >> 20);

    compare(&[&plain, &indexed])?;
    let (patterns, globs) = (PATTERNS.len(), GLOBS.len() + 1);
    println!("{patterns} patterns and {globs} globs give what `rg` does, with and without it.");
    Ok(())
}

fn pattern(flag: &str, text: &str) -> Pattern {
    let pattern = if flag == "-F" { Pattern::literal(text) } else { Pattern::regex(text) };
    pattern.ignore_case(flag == "-i").multiline(flag == "-U")
}

fn compare(workspaces: &[&Workspace]) -> Result {
    let same = |what: &str, arguments: &[&str], ours: &dyn Fn(Search) -> Result<Vec<String>>| {
        // These make it see the same files. The races do without them, which is quicker for `rg`.
        let same_files = ["--hidden", "--no-require-git", "-g", "!.git"];
        let theirs = rg(workspaces[0].root(), &[arguments, &same_files].concat())?;
        let mut theirs: Vec<_> =
            theirs.lines().filter_map(|line| line.strip_prefix("./")).collect();
        theirs.sort_unstable();
        workspaces.iter().try_for_each(|workspace| -> Result {
            let mut ours = ours(Search::new(workspace))?;
            ours.sort_unstable();
            let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != *theirs);
            let (found, expected) = (ours.len(), theirs.len());
            if ours != theirs || found == 0 {
                return Err(format!("{what}: {found} against {expected}, {difference:?}").into());
            }
            Ok(())
        })
    };
    for (flag, text) in PATTERNS {
        // `rg` 13 takes minutes over a multiline search of the whole tree.
        let part = (flag == "-U").then_some("net/**");
        let mut arguments = vec!["-n", flag, "-e", text];
        arguments.extend(part.into_iter().flat_map(|glob| ["-g", glob]));
        same(text, &arguments, &|search| {
            let search = part.into_iter().fold(search, Search::glob);
            let found = search.grep(&pattern(flag, text))?.matches.into_iter();
            Ok(found.map(|it| format!("{}:{}:{}", it.path.display(), it.line, it.text)).collect())
        })?;
    }
    let paths = |search: Search| -> Result<Vec<String>> {
        Ok(search.paths()?.paths.iter().map(|path| path.display().to_string()).collect())
    };
    same("all files", &["--files"], &paths)?;
    GLOBS
        .iter()
        .try_for_each(|glob| same(glob, &["--files", "-g", glob], &|all| paths(all.glob(*glob))))
}

fn glob_race(how: &str, workspace: &Workspace, glob: &str) -> Result {
    let ours = || Ok(Search::new(workspace).glob(glob).paths()?);
    race(&format!("{how} glob `{glob}`"), ours, || rg(workspace.root(), &["--files", "-g", glob]))
}

/// A tree against one ten times its size: linear growth shows as 10.
fn growth() -> Result {
    let scratch = tempfile::tempdir()?;
    let tree = |files: usize| -> Result<Workspace> {
        let root = scratch.path().join(files.to_string());
        for file in 0..files {
            let folder = root.join((file / 20).to_string());
            fs::create_dir_all(&folder)?;
            fs::write(
                folder.join(format!("{file}.rs")),
                "let hay = 1;\n".repeat(200) + "needle\n",
            )?;
        }
        let workspace = Workspace::open(root)?;
        index::disable(&workspace);
        Ok(workspace)
    };
    let (small, large) = (tree(3000)?, tree(30_000)?);
    let grep = |tree| Ok(Search::new(tree).grep(&Pattern::regex("needle"))?);
    race("Grep of 3,000 files, against 30,000", || grep(&small), || grep(&large))?;
    let list = |tree| Ok(Search::new(tree).tree(3)?);
    race("Listing of 3,000 files, against 30,000", || list(&small), || list(&large))
}

fn rg(root: &Path, arguments: &[&str]) -> Result<String> {
    let mut rg = Command::new("rg");
    let output = rg.arg("--no-config").args(arguments).arg(".").current_dir(root).output();
    let output = output.map_err(|error| format!("cannot run rg: {error}"))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn race<A, B>(name: &str, ours: impl Fn() -> Result<A>, other: impl Fn() -> Result<B>) -> Result {
    let runs: [&dyn Fn() -> Result; 2] = [&|| ours().map(drop), &|| other().map(drop)];
    let (mut times, mut ticks) = ([Vec::new(), Vec::new()], [0, 0]);
    for _ in 0..RUNS {
        for (side, run) in runs.iter().enumerate() {
            let (before, started) = (cpu_ticks(), Instant::now());
            run()?;
            times[side].push(started.elapsed());
            ticks[side] += cpu_ticks() - before;
        }
    }
    let [ours, other] = times.map(|mut times| {
        times.sort();
        times[RUNS / 2].as_secs_f64() * 1000.0
    });
    // A tick is 10 ms, too coarse for the quickest.
    let in_cpu = (ticks[0] >= 20).then(|| format!("{:.2}", ticks[1] as f64 / ticks[0] as f64));
    println!(
        "| {name} | {ours:.1} | {other:.1} | {:.2} | {} |",
        other / ours,
        in_cpu.unwrap_or_default()
    );
    Ok(())
}

/// Of this process and its ended children; 0 where there is no `/proc`.
fn cpu_ticks() -> u64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    stat.split(' ').skip(13).take(4).flat_map(str::parse::<u64>).sum()
}

fn resident_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1);
    kib.and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) >> 10
}
