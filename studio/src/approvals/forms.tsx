/** The answers that take more than one press. */

import { type ReactNode, useState } from "react";
import { parseExactly } from "../api/json";
import { Button, Form, Notice, Switch, TextField, visible } from "../ui";
import type { Answering, Reply, Request } from "./requests";
import { useEditedValues, ValueFields } from "./ValueFields";

export type FormProps = { request: Request; answering: Answering; onCancel?: () => void };

function ReplyForm(props: FormProps & { verb: string; reply: () => Reply; isDanger?: boolean; children: ReactNode }) {
  const { answering, onCancel, verb, reply, isDanger, children } = props;
  return (
    <Form aria-label={verb} onSubmit={() => answering.send(reply())}>
      {children}
      <div className="request-buttons">
        {onCancel && <Button onPress={onCancel}>Back</Button>}
        <Button type="submit" variant={isDanger ? "danger" : "primary"} isDisabled={answering.isPending}>
          {verb}
        </Button>
      </div>
    </Form>
  );
}

export function EditForm(props: FormProps) {
  const draft = useEditedValues(props.request.args);
  const reply = (): Reply => ({ type: "edit", args: { ...draft.original, ...draft.changed } });
  return (
    <ReplyForm {...props} verb="Approve as edited" reply={reply}>
      <ValueFields draft={draft} />
      <p className="muted small">The call runs with these arguments instead, and the model is told so.</p>
    </ReplyForm>
  );
}

export function RejectForm(props: FormProps) {
  const [reason, setReason] = useState("");
  const [end, setEnd] = useState(false);
  return (
    <ReplyForm {...props} verb="Reject the call" isDanger reply={() => ({ type: "reject", reason, end })}>
      <TextField
        label="Reason"
        help="Optional. The model reads it."
        rows={2}
        autoFocus
        value={reason}
        onChange={setReason}
      />
      <Switch isSelected={end} onChange={setEnd}>
        Also end the run
      </Switch>
    </ReplyForm>
  );
}

/** Which other calls an approval for the run lets through, as the gate widens it. */
function likeCalls({ effect }: Request): string {
  if (effect === "write") return "whatever they contain. If the tool declares a destination, that must stay the same";
  if (effect !== "send" && effect !== "fetch") return "if all their arguments are the same as here";
  return "to the same destination, whatever they contain. If the tool declares no destination, all arguments must be the same as here";
}

export function AllowForm(props: FormProps) {
  return (
    <ReplyForm {...props} verb="Approve and allow" reply={() => ({ type: "approve", for_run: true })}>
      <Notice tone="warning">
        This call runs now. Until the run ends, any number of further calls of{" "}
        <code>{visible(props.request.tool)}</code> run without asking, {likeCalls(props.request)}. The policy and the
        quotas still apply.
      </Notice>
    </ReplyForm>
  );
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** A value that is text, unless the user says that it is JSON. */
function useValue(label: string, isNeeded: boolean) {
  const [text, setText] = useState("");
  const [asJson, setAsJson] = useState(false);
  const fields = (
    <>
      <TextField
        label={label}
        rows={2}
        mono={asJson}
        isRequired={isNeeded}
        autoFocus={!isNeeded}
        value={text}
        onChange={setText}
        validate={(given) => (asJson && !isJson(given) ? "This is not JSON." : null)}
      />
      <Switch isSelected={asJson} onChange={setAsJson}>
        Send as JSON
      </Switch>
    </>
  );
  return { fields, read: () => (asJson ? parseExactly(text) : text || null) };
}

export function HappenedForm(props: FormProps) {
  const result = useValue("Its result, if you know it", false);
  return (
    <ReplyForm {...props} verb="Go on with this result" reply={() => ({ type: "happened", result: result.read() })}>
      {result.fields}
    </ReplyForm>
  );
}

export function RetryForm(props: FormProps) {
  return (
    <ReplyForm {...props} verb="Run it again" reply={() => ({ type: "retry" })}>
      <Notice tone="warning">If the first call did take effect, it will then have happened twice.</Notice>
    </ReplyForm>
  );
}

export function AnswerForm(props: FormProps) {
  const answer = useValue("Your answer", true);
  return (
    <ReplyForm {...props} verb="Send answer" reply={() => ({ type: "answer", value: answer.read() })}>
      {answer.fields}
    </ReplyForm>
  );
}
