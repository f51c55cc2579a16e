import { Check } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-aria-components";
import { api } from "../api/client";
import { Providers } from "../settings/Providers";
import { LinkButton, Loaded, Notice } from "../ui";
import { Templates } from "./Templates";

/** Leads a user who has no flow yet to their first answer. */
export function Guide() {
  return (
    <Loaded query={api.useQuery("get", "/providers")} what="your models">
      {({ default: { model } }) => (
        <ol className="bare home-steps">
          {model ? (
            <Step mark={1} isDone title="Your model is set">
              Flows use <code>{model}</code> unless they name another. <Link href="/settings/providers">Change it</Link>
            </Step>
          ) : (
            <Step mark={1} isNext title="Add a provider, or pick the local model" body={<Providers compact />}>
              You do this once, for all your flows. A key is stored encrypted, and never in a flow.
            </Step>
          )}
          <Step mark={2} isNext={!!model} title="Choose a template, and ask it something" body={<Templates />}>
            It opens as a flow of your own, with the playground beside it. Anything risky asks you first.
          </Step>
        </ol>
      )}
    </Loaded>
  );
}

/** For a user who has flows, as by an import, but skipped the guide's first step. */
export function ModelReminder() {
  if (api.useQuery("get", "/providers").data?.default.model !== null) return null;
  return (
    <Notice action={<LinkButton href="/settings/providers">Add a provider</LinkButton>}>
      You have no default model yet. Most flows need one to run.
    </Notice>
  );
}

type StepProps = {
  mark: number;
  title: string;
  isDone?: boolean;
  isNext?: boolean;
  body?: ReactNode;
  children: ReactNode;
};

function Step({ mark, title, isDone, isNext, body, children }: StepProps) {
  return (
    <li className="home-step" data-done={isDone} aria-current={isNext ? "step" : undefined}>
      <span className="home-step-mark" aria-hidden>
        {isDone ? <Check size={16} /> : mark}
      </span>
      <div>
        <h2>{title}</h2>
        <p className="muted">{children}</p>
      </div>
      {body && <div className="home-step-body">{body}</div>}
    </li>
  );
}
