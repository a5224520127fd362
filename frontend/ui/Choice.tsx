import { Combobox, type ComboboxOption } from '@grafana/ui';
import { useId } from 'react';

export interface Option extends ComboboxOption {
  accelerated?: boolean;
}

/** Puts the accelerated options first, under a heading and with a bolt. */
export function marked(options: Option[], others = 'From raw rows'): Option[] {
  const fast = options.filter(({ accelerated }) => accelerated);
  if (fast.length === 0) {
    return options;
  }
  return [
    ...fast.map((option): Option => ({ ...option, group: 'Accelerated', icon: 'bolt' })),
    ...options.filter(({ accelerated }) => !accelerated).map((option) => ({ group: others, ...option })),
  ];
}

/** Names a combobox for screen readers. Grafana 12's takes `aria-labelledby`, but no `aria-label`. */
export function useHiddenLabel(text: string) {
  const id = useId();
  const label = (
    <span id={id} hidden>
      {text}
    </span>
  );
  return [id, label] as const;
}

interface Props {
  label: string;
  value: string | undefined;
  options: Option[];
  onChange: (value: string) => void;
  placeholder?: string;
  loading?: boolean;
  /** Text that is not among the options, such as a variable, may be typed. */
  custom?: boolean;
  minWidth?: number;
}

export function Choice({ label, value, options, onChange, placeholder, loading, custom, minWidth = 18 }: Props) {
  const [labelId, hiddenLabel] = useHiddenLabel(label);
  const chosen = options.find((option) => option.value === value);
  return (
    <div>
      {hiddenLabel}
      <Combobox
        aria-labelledby={labelId}
        width="auto"
        minWidth={minWidth}
        maxWidth={48}
        options={options}
        value={chosen ?? (value || null)}
        placeholder={placeholder ?? label}
        prefixIcon={chosen?.accelerated ? 'bolt' : undefined}
        loading={loading}
        createCustomValue={custom}
        onChange={(option) => option.value !== value && onChange(option.value)}
      />
    </div>
  );
}
