import { Check, Pencil, RotateCw, X } from "lucide-react";
import { useState } from "react";
import { Button, visible } from "../ui";
import { AllowForm, AnswerForm, EditForm, HappenedForm, RejectForm, RetryForm } from "./forms";
import { questionIn } from "./question";
import type { Answering, Request } from "./requests";

const FORMS = { edit: EditForm, reject: RejectForm, allow: AllowForm, happened: HappenedForm, retry: RetryForm };

type Props = { request: Request; answering: Answering; onBack: () => void };

/** The answers that fit a request. */
export function Actions({ request, answering, onBack }: Props) {
  const [form, setForm] = useState<{ name: keyof typeof FORMS; isOpen: boolean }>();
  if (request.kind === "question") return <Choices request={request} answering={answering} />;
  if (form?.isOpen) {
    const Shown = FORMS[form.name];
    const close = () => {
      setForm({ ...form, isOpen: false });
      onBack();
    };
    return <Shown request={request} answering={answering} onCancel={close} />;
  }
  const opens = (name: keyof typeof FORMS) => ({
    isDisabled: answering.isPending,
    autoFocus: form?.name === name,
    onPress: () => setForm({ name, isOpen: true }),
  });
  const reject = (
    <Button icon={X} {...opens("reject")}>
      Reject
    </Button>
  );
  if (request.kind === "unknown_outcome") {
    return (
      <div className="request-buttons">
        {reject}
        <Button icon={RotateCw} {...opens("retry")}>
          Retry
        </Button>
        <Button icon={Check} {...opens("happened")}>
          It happened
        </Button>
      </div>
    );
  }
  return (
    <>
      <div className="request-buttons">
        {reject}
        {Object.keys(request.args).length > 0 && (
          <Button icon={Pencil} {...opens("edit")}>
            Edit
          </Button>
        )}
        <Button
          variant="primary"
          icon={Check}
          isDisabled={answering.isPending}
          onPress={() => answering.send({ type: "approve" })}
        >
          Approve
        </Button>
      </div>
      <Button variant="quiet" small {...opens("allow")}>
        Allow for the rest of the run…
      </Button>
    </>
  );
}

function Choices({ request, answering }: Omit<Props, "onBack">) {
  const { choices } = questionIn(request.value);
  if (choices.length === 0) return <AnswerForm request={request} answering={answering} />;
  return (
    <div className="request-buttons">
      {choices.map((value) => (
        <Button key={value} isDisabled={answering.isPending} onPress={() => answering.send({ type: "answer", value })}>
          {visible(value)}
        </Button>
      ))}
    </div>
  );
}
