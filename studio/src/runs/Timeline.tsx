import { ChevronDown, ChevronRight, GitFork } from "lucide-react";
import { Button } from "react-aria-components";
import { counted, dateTime, LOOKS, Notice, Status, visible } from "../ui";
import { Calls } from "./Calls";
import { Changes } from "./Changes";
import { Forking } from "./Forking";
import { type Run, type Step, spending, type Thread } from "./steps";

type Props = { thread: Thread; run: Run; selected?: Step; onSelect: (step: Step | undefined) => void };

/** One run's steps, of which the selected one is open. */
export function Timeline({ thread, run, selected, onSelect }: Props) {
  const [name, began] = [run.forked_from ? "Branch" : "Run", dateTime(run.started_at)];
  return (
    <section className="run card" aria-label={`${name} of ${began}`}>
      <header className="run-head stack">
        <div className="row wrap">
          {run.forked_from && <GitFork aria-hidden size={18} className="muted" />}
          <div className="grow">
            <h2>{name}</h2>
            <p className="muted small">
              {began} · {spending(run.usage)}
            </p>
          </div>
          <Status status={run.status} />
        </div>
        {run.reason && <Notice tone={run.status === "failed" ? "danger" : "warning"}>{visible(run.reason)}</Notice>}
        {run.steps_left_out > 0 && (
          <p className="muted small">{counted(run.steps_left_out, "earlier step")} left out.</p>
        )}
        {run.steps.length === 0 && run.status === "done" && <p className="muted">No step was left to run.</p>}
      </header>
      <ol className="bare run-steps">
        {run.steps.map((step) => {
          const isOpen = step === selected;
          const { label, tone, Icon } = LOOKS[step.status];
          const Chevron = isOpen ? ChevronDown : ChevronRight;
          return (
            <li key={step.task_id}>
              <Button
                className={`run-step ${tone ?? ""}`}
                aria-expanded={isOpen}
                onPress={() => onSelect(isOpen ? undefined : step)}
              >
                <Icon
                  role="img"
                  aria-label={label}
                  size={16}
                  className={step.status === "running" ? "spin" : undefined}
                />
                <strong className="clip">{visible(thread.nameOf(step.node))}</strong>
                <span className="muted small">
                  {step.calls.length > 0 && `${counted(step.calls.length + step.calls_left_out, "call")} · `}
                  {spending(step)}
                </span>
                <Chevron aria-hidden size={16} className="muted" />
              </Button>
              {isOpen && <Details thread={thread} run={run} step={step} />}
            </li>
          );
        })}
      </ol>
    </section>
  );
}

function Details({ thread, run, step }: { thread: Thread; run: Run; step: Step }) {
  const isAlone = run.steps.every(
    (other) => other === step || other.parent_checkpoint_id !== step.parent_checkpoint_id,
  );
  return (
    <div className="run-details stack">
      {step.error && <Notice tone="danger">{visible(step.error)}</Notice>}
      {step.calls.length > 0 && <Calls step={step} />}
      {step.changes.length > 0 ? (
        <Changes thread={thread} step={step} isAlone={isAlone} />
      ) : (
        <p className="muted small">{LOOKS[step.status].label}. It has written nothing.</p>
      )}
      {thread.canFork && step.node !== "__apart__" && <Forking thread={thread} step={step} isAlone={isAlone} />}
    </div>
  );
}
