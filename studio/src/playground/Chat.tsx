/** What the playground and the Assistant's panel share: the conversations, and the turns of the one that is open. */

import { type ComponentType, type ReactNode, type UIEvent, useEffect, useRef, useState } from "react";
import { Button, Loaded } from "../ui";
import { Announcer } from "./Announcer";
import { Conversations } from "./Conversations";
import { type Turn, useConversation } from "./conversation";
import type { RequestProps } from "./Request";
import { TurnView } from "./TurnView";
import "./playground.css";

type Props = { assistantId: string; empty: ReactNode; Request: ComponentType<RequestProps>; children: ReactNode };

const TURNS_AT_ONCE = 10;
const NEAR_END_PX = 32;

export function Chat({ assistantId, empty, Request, children }: Props) {
  const { threadId, query, turns, latest } = useConversation(assistantId);
  return (
    <div className="playground">
      <Conversations assistantId={assistantId} threadId={threadId} />
      <Scroller key={threadId} turn={latest?.turn}>
        {threadId ? (
          <Loaded query={query} what="the conversation">
            {() => (turns.length ? <Turns turns={turns} Request={Request} /> : empty)}
          </Loaded>
        ) : (
          empty
        )}
      </Scroller>
      {children}
      <Announcer turn={latest} />
    </div>
  );
}

function Turns({ turns, Request }: { turns: Turn[] } & Pick<Props, "Request">) {
  const [first, setFirst] = useState(Math.max(0, turns.length - TURNS_AT_ONCE));
  return (
    <>
      {first > 0 && (
        <Button small variant="quiet" onPress={() => setFirst(Math.max(0, first - TURNS_AT_ONCE))}>
          Show earlier
        </Button>
      )}
      {turns.slice(first).map((turn) => (
        <TurnView key={turn.turn} turn={turn} Request={Request} />
      ))}
    </>
  );
}

/** Keeps the end in view, unless the user has scrolled up or unfolded something since the `turn` began. */
function Scroller({ turn, children }: { turn?: string; children: ReactNode }) {
  const content = useRef<HTMLDivElement>(null);
  const view = useRef({ isAtEnd: true, top: 0 });
  useEffect(() => {
    const box = content.current?.parentElement;
    if (!content.current || !box || !turn) return;
    view.current.isAtEnd = true;
    const observer = new ResizeObserver(() => view.current.isAtEnd && box.scrollTo({ top: box.scrollHeight }));
    observer.observe(content.current);
    observer.observe(box);
    return () => observer.disconnect();
  }, [turn]);
  function onScroll({ currentTarget: box }: UIEvent) {
    const isNearEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX;
    // The text may have grown again between a scroll to the end and its event.
    const isFollowing = view.current.isAtEnd && box.scrollTop >= view.current.top;
    view.current = { isAtEnd: isNearEnd || isFollowing, top: box.scrollTop };
  }
  function holdOnUnfolding({ target }: UIEvent) {
    if (target instanceof Element && target.closest(".playground-fold")) view.current.isAtEnd = false;
  }
  return (
    <section
      className="playground-scroller"
      aria-label="Transcript"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      onScroll={onScroll}
      onClickCapture={holdOnUnfolding}
    >
      <div ref={content} className="playground-turns">
        {children}
      </div>
    </section>
  );
}
