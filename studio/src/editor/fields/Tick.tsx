import type { ReactNode } from "react";

type Props = { isOn: boolean; isDisabled?: boolean; onChange: (isOn: boolean) => void; children: ReactNode };

export function Tick({ isOn, isDisabled, onChange, children }: Props) {
  return (
    <label className="fields-tick">
      <input type="checkbox" checked={isOn} disabled={isDisabled} onChange={({ target }) => onChange(target.checked)} />
      {children}
    </label>
  );
}

export const toggled = <T,>(all: T[], one: T, isOn: boolean) =>
  isOn ? [...all, one] : all.filter((each) => each !== one);
