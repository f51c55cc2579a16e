import { Component, type ReactNode } from "react";

type Props = { subject: unknown; fallback: (error: unknown) => ReactNode; children: ReactNode };
type State = { subject?: unknown; error?: unknown };

/** Keeps a failure to draw its children from the rest of the page. It tries again once `subject` is another. */
export class Fallible extends Component<Props, State> {
  state: State = {};

  static getDerivedStateFromProps({ subject }: Props, state: State) {
    return subject === state.subject ? null : { subject, error: undefined };
  }

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  render() {
    const { error } = this.state;
    return error ? this.props.fallback(error) : this.props.children;
  }
}
