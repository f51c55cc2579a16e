const NEARLY = 0.8;

/** The bar of a meter. `share` is how much of a limit is used, from 0 to 1. */
export function Track({ share }: { share: number }) {
  const level = share >= 1 ? "full" : share >= NEARLY ? "near" : undefined;
  return (
    <div className="track">
      <div className={level} style={{ width: `${share * 100}%` }} />
    </div>
  );
}
