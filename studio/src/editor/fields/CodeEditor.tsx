/** CodeMirror in the studio's colours. Tab is left to the browser, so that it moves the focus on. */

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { python } from "@codemirror/lang-python";
import { sql } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { Compartment, EditorState, type Extension, Transaction } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffectEvent, useLayoutEffect, useRef } from "react";
import { placesIn } from "./templates";

const VARIABLE = Decoration.mark({ class: "fields-variable" });
const variables = EditorView.decorations.compute(["doc"], ({ doc }) =>
  Decoration.set(placesIn(doc.toString()).map(({ from, to }) => VARIABLE.range(from, to))),
);

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--private)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--warning)" },
  { tag: [tags.propertyName, tags.function(tags.variableName), tags.typeName], color: "var(--accent)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);
const code = [syntaxHighlighting(colours), bracketMatching(), indentOnInput()];

const LANGUAGES = {
  text: [],
  template: variables,
  json: [code, json()],
  sql: [code, sql()],
  python: [code, python(), indentUnit.of("    "), lineNumbers()],
} satisfies Record<string, Extension>;

export type Language = keyof typeof LANGUAGES;

type CodeEditorProps = {
  label: string;
  text: string;
  language: Language;
  hint: string;
  isDisabled: boolean;
  isInvalid: boolean;
  describedBy: string;
  takesFocus?: boolean;
  onChange: (text: string) => void;
};

const options = new Compartment();

export default function CodeEditor(props: CodeEditorProps) {
  const { label, text, language, hint, isDisabled, isInvalid, describedBy } = props;
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const report = useEffectEvent((typed: string) => props.onChange(typed));

  const create = useEffectEvent(() => {
    const made = new EditorView({
      parent: parent.current ?? undefined,
      doc: text,
      extensions: [
        EditorView.cspNonce.of(document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? ""),
        EditorView.lineWrapping,
        history(),
        keymap.of([...defaultKeymap.filter(({ key }) => key !== "Escape"), ...historyKeymap]),
        options.of([]),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((each) => each.annotation(Transaction.remote))) {
            report(state.doc.toString());
          }
        }),
      ],
    });
    if (props.takesFocus) made.focus();
    return made;
  });

  useLayoutEffect(() => {
    const made = create();
    view.current = made;
    return () => made.destroy();
  }, []);

  useLayoutEffect(() => {
    const attributes = { "aria-label": label, "aria-invalid": `${isInvalid}`, "aria-describedby": describedBy };
    view.current?.dispatch({
      effects: options.reconfigure([
        LANGUAGES[language],
        hint ? placeholder(hint) : [],
        EditorState.readOnly.of(isDisabled),
        EditorView.contentAttributes.of({ ...attributes, tabindex: "0" }),
      ]),
    });
  }, [label, language, hint, isDisabled, isInvalid, describedBy]);

  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (!doc || doc.toString() === text) return;
    view.current?.dispatch({
      changes: { from: 0, to: doc.length, insert: text },
      annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)],
    });
  }, [text]);

  return <div ref={parent} className={`fields-code ${language}`} />;
}
