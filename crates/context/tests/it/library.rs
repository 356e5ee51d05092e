use agentry_context::Library;

use crate::Scratch;

#[test]
fn front_matter_is_read_however_people_write_it() {
    for text in [
        "---\nname: db\ndescription: Use when: SQL is slow\ntools: bash, file_read\n---\nBe exact.\n",
        "\u{feff}\r\n---\r\nname: \"db\"\r\ndescription: 'Use when: SQL is slow'\r\ntools: [bash, \"file_read\"]\r\n---\r\n\r\nBe exact.",
        "---\n# a comment\ndescription: >-\n  Use when:\n  SQL is slow\ntools:\n  - bash\n- file_read\nmodel: inherit\n--- \nBe exact.\n",
    ] {
        let scratch = Scratch::new(&[("repo/app/.agent/agents/db.md", text.as_bytes())]);
        let agent = Library::load(&scratch.places, &scratch.events).agents.remove(0);
        assert_eq!(
            (&*agent.name, &*agent.description, &*agent.prompt),
            ("db", "Use when: SQL is slow", "Be exact.")
        );
        assert_eq!(
            (agent.tools, agent.model),
            (Some(vec!["bash".into(), "file_read".into()]), None)
        );
    }
}

#[test]
fn a_broken_file_is_named_and_skipped_and_the_project_wins() {
    let scratch = Scratch::new(&[
        ("config/skills/pdf/SKILL.md", b"---\ndescription: mine\n---\n"),
        ("repo/app/.claude/skills/pdf/SKILL.md", b"---\ndescription: ours\n---\n"),
        ("config/agents/a.md", b"---\nname: a\n"),
        ("config/agents/b.md", b"No front matter."),
        ("config/agents/c.md", b"---\nnonsense\n---\n"),
    ]);
    let library = Library::load(&scratch.places, &scratch.events);
    assert_eq!(
        library.skills.iter().map(|skill| (&*skill.name, &*skill.description)).collect::<Vec<_>>(),
        [("pdf", "ours")]
    );
    assert_eq!(library.agents, []);
    insta::assert_snapshot!(scratch.warnings(), @r"
    /config/agents/a.md is skipped: its front matter has no closing `---` line.
    /config/agents/b.md is skipped: its front matter has no `description`.
    /config/agents/c.md is skipped: line 2 of its front matter is not `key: value`.
    ");
}

#[test]
fn arguments_fill_a_prompt_and_stay_text() {
    for (template, arguments, expected) in [
        ("Fix $ARGUMENTS now", "$1 and $ARGUMENTS", "Fix $1 and $ARGUMENTS now"),
        ("Move $1 to $2$3 for $20", "\"a b\" é", "Move a b to é for $20"),
        ("Costs $0 in $HOME or $é", "extra", "Costs $0 in $HOME or $é\n\nextra"),
    ] {
        let scratch = Scratch::new(&[("repo/app/.agent/commands/go.md", template.as_bytes())]);
        let prompts = Library::load(&scratch.places, &scratch.events).prompts;
        assert_eq!(
            prompts.iter().map(|prompt| &*prompt.name).collect::<Vec<_>>(),
            ["go", "init", "review"]
        );
        assert_eq!(prompts[0].expand(arguments), expected);
    }
}

#[test]
fn a_prompt_file_cannot_multiply_its_arguments_without_bound() {
    let (most, more) = ("$1 $ARGUMENTS $20 ".repeat(50), "$1".repeat(101));
    let scratch = Scratch::new(&[
        ("config/commands/a.md", most.as_bytes()),
        ("config/commands/b.md", more.as_bytes()),
    ]);
    assert_eq!(Library::load(&scratch.places, &scratch.events).prompts[0].name, "a");
    insta::assert_snapshot!(
        scratch.warnings(),
        @"/config/commands/b.md is skipped: it uses its arguments more than 100 times."
    );
}
