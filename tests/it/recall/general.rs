//! Hops, languages and typos.

use serde_json::json;

use crate::support::models::{MINI_LM, with_models};
use crate::support::*;

on_both_databases!(
    a_hit_brings_the_memory_that_it_names,
    other_languages_have_stems_and_stop_words,
    a_typo_is_corrected_only_to_a_visible_word,
    meaning_does_not_outweigh_words_in_a_language_that_the_model_cannot_read,
);

fn a_hit_brings_the_memory_that_it_names(site: Site) {
    let daemon = site.serve_unsigned();
    let [ana, bo] = ["ana", "bo"].map(|name| daemon.agent(name));
    ana.store_with("Project Falcon", "The project is led by Maria Okafor.", json!({ "scope": "collective" }));
    ana.store_with("Relocation", "Maria Okafor moved to Lisbon in May.", json!({ "scope": "private" }));
    ana.store_with("Hiring", "Tom Okafor joined the Berlin team.", json!({ "scope": "collective" }));
    let question = "Where does the lead of Project Falcon live?";
    assert_eq!(ana.recall(question), ["Project Falcon", "Relocation"]);
    assert_eq!(bo.recall(question), ["Project Falcon"]);
}

fn other_languages_have_stems_and_stop_words(site: Site) {
    let daemon = site.serve_unsigned();
    let cases = [
        (
            "de",
            "Die Rechnungen werden nach dem Monatsende verschickt.",
            "Wann kommt die Rechnung?",
            "Rechnung",
        ),
        ("es", "Las facturas se envían por correo a los clientes.", "¿Cuándo se facturó?", "facturar"),
        ("fr", "Les journaux sont conservés dans le coffre.", "Où est le journal ?", "journal"),
        ("ru", "Резервные копии хранятся на отдельном сервере.", "Где наши серверы?", "серверы"),
    ];
    for (title, content, ..) in cases {
        daemon.store(title, content);
    }
    daemon.store("Kantine", "Die Kantine ist erst ab zwölf geöffnet, wenn der Koch da ist.");
    for (title, _, question, word) in cases {
        assert_eq!(daemon.recall(question), [title]);
        assert_eq!(daemon.search(word), [title]);
    }
}

fn a_typo_is_corrected_only_to_a_visible_word(site: Site) {
    let daemon = site.serve_unsigned();
    let [ana, bo] = ["ana", "bo"].map(|name| daemon.agent(name));
    ana.store_with("Cluster", "Kubernetes runs the staging deployment.", json!({ "scope": "private" }));
    for typed in ["kuberentes", "deploymnet", "stagign"] {
        assert_eq!(ana.recall(typed), ["Cluster"], "{typed}");
        assert_eq!([bo.recall(typed), ana.search(typed)], [[""; 0]; 2], "{typed}");
    }
    ana.store("Ticket", "Someone typed kuberentes here.");
    assert_eq!(ana.recall("kuberentes"), ["Ticket"]);
}

fn meaning_does_not_outweigh_words_in_a_language_that_the_model_cannot_read(site: Site) {
    let Some(site) = with_models(&site, &[MINI_LM]) else { return };
    let daemon = site.serve_unsigned();
    daemon.store("Urlaub", "Der Antrag auf Urlaub muss drei Wochen vorher bei der Teamleitung sein.");
    daemon.store("Leave", "A request for leave must reach the team lead three weeks ahead.");
    let share_of_meaning = |question: &str| {
        let parts = daemon.recalled(question, json!({ "explain": true }))["memories"][0]["explain"].take();
        let part = |name: &str| parts[name].as_f64().unwrap();
        part("meaning") / (part("meaning") + part("words") + part("title"))
    };
    assert!(share_of_meaning("Wann muss ich den Antrag auf Urlaub stellen?") < 0.25);
    assert!(share_of_meaning("When must I request leave?") > 0.5);
}
