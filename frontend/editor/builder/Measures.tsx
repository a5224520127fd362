import { Box } from '@grafana/ui';
import { useContext } from 'react';
import type { Column, Measure, TableChoices } from '../../types';
import { Choice, marked } from '../../ui/Choice';
import { LazyInput } from '../../ui/LazyInput';
import { List, RowButton } from '../../ui/List';
import { Filters } from './Filters';
import { Word } from './Row';
import { columnOptions, SchemaContext } from './schema';

type Kind = Pick<Measure, 'aggregate' | 'exact'>;

const KINDS: Record<string, Kind> = {
  Count: { aggregate: 'count' },
  Sum: { aggregate: 'sum' },
  Average: { aggregate: 'avg' },
  Minimum: { aggregate: 'min' },
  Maximum: { aggregate: 'max' },
  Percentile: { aggregate: 'percentile' },
  'Exact percentile': { aggregate: 'percentile', exact: true },
  'Distinct count': { aggregate: 'distinct' },
  'Exact distinct count': { aggregate: 'distinct', exact: true },
  Share: { aggregate: 'share' },
};

const DEFAULT_PERCENTILE = 95;

const sameKind = (a: Kind, b: Kind) => a.aggregate === b.aggregate && Boolean(a.exact) === Boolean(b.exact);
const kindName = (measure: Kind) => Object.keys(KINDS).find((name) => sameKind(KINDS[name], measure));
const takesColumn = ({ aggregate }: Kind) => aggregate !== 'count' && aggregate !== 'share';

export function measureName(measure: Measure): string {
  const what = measure.aggregate === 'percentile' ? `p${measure.percentile}` : (kindName(measure) ?? measure.aggregate);
  return measure.alias || (measure.column ? `${what} of ${measure.column}` : what);
}

/** The measures of this kind that a rollup stores. A share is a ratio of counts. */
function stored(kind: Kind, { measures }: TableChoices): Measure[] {
  return measures.filter(
    (measure) => sameKind(measure, kind) || (kind.aggregate === 'share' && measure.aggregate === 'count'),
  );
}

/** The columns that this kind can take, marked where a rollup stores the measure. */
function operands(kind: Kind, choices: TableChoices): Column[] {
  const numeric = ['sum', 'avg', 'percentile'].includes(kind.aggregate);
  return choices.columns
    .filter((column) => !numeric || column.kind === 'number')
    .map((column) => ({ ...column, accelerated: stored(kind, choices).some((m) => m.column === column.name) }));
}

function withKind(measure: Measure, kind: Kind, choices: TableChoices): Measure {
  const columns = takesColumn(kind) ? operands(kind, choices) : [];
  const column =
    columns.find(({ name }) => name === measure.column) ?? columns.find((c) => c.accelerated) ?? columns[0];
  const level = measure.percentile ?? stored(kind, choices).find((m) => m.column === column?.name)?.percentile;
  return {
    aggregate: kind.aggregate,
    exact: kind.exact,
    column: column?.name,
    percentile: kind.aggregate === 'percentile' ? (level ?? DEFAULT_PERCENTILE) : undefined,
  };
}

interface Props {
  measures: Measure[];
  onChange: (measures: Measure[], removed?: number) => void;
}

export function Measures({ measures, onChange }: Props) {
  return (
    <List<Measure>
      noun="measure"
      keepOne
      items={measures}
      blank={KINDS.Count}
      onChange={onChange}
      below={(measure, change) =>
        (measure.filters || measure.aggregate === 'share') && <Conditions measure={measure} change={change} />
      }
    >
      {(measure, change) => <MeasureEditor measure={measure} change={change} />}
    </List>
  );
}

interface RowProps {
  measure: Measure;
  change: (changes: Partial<Measure>) => void;
}

/** A column that is no dimension is still accelerated here, if a rollup stores this measure under a condition on it. */
function Conditions({ measure, change }: RowProps) {
  const schema = useContext(SchemaContext);
  const keys = stored(measure, schema).flatMap(({ filters = [] }) => filters.map(({ key }) => key));
  const columns = schema.columns.map((column) =>
    keys.includes(column.name) ? { ...column, accelerated: true } : column,
  );
  return (
    <SchemaContext.Provider value={{ ...schema, columns }}>
      <Box display="flex" marginTop={0.5}>
        <Word>{measure.aggregate === 'share' ? 'of rows where' : 'where'}</Word>
        <Filters noun="condition" filters={measure.filters} onChange={(filters) => change({ filters })} />
      </Box>
    </SchemaContext.Provider>
  );
}

function MeasureEditor({ measure, change }: RowProps) {
  const choices = useContext(SchemaContext);
  const kinds = Object.entries(KINDS).map(([value, kind]) => ({
    value,
    accelerated: stored(kind, choices).length > 0,
  }));
  const setLevel = (text: string) => {
    const percentile = Number(text);
    if (text !== '' && percentile >= 0 && percentile <= 100) {
      change({ percentile });
    }
  };

  return (
    <>
      <Choice
        label="Function"
        options={marked(kinds)}
        value={kindName(measure)}
        onChange={(name) => change(withKind(measure, KINDS[name], choices))}
      />
      {measure.aggregate === 'percentile' && (
        <LazyInput
          aria-label="Percentile, 0 to 100"
          inputMode="decimal"
          width={7}
          value={measure.percentile}
          onCommit={setLevel}
        />
      )}
      {takesColumn(measure) && (
        <>
          <Word>of</Word>
          <Choice
            label="Measured column"
            custom
            options={columnOptions(operands(measure, choices))}
            value={measure.column}
            onChange={(column) => change({ column })}
          />
        </>
      )}
      <Word>as</Word>
      <LazyInput
        aria-label="Name"
        placeholder="Name"
        width={16}
        value={measure.alias}
        onCommit={(alias) => change({ alias: alias || undefined })}
      />
      {measure.aggregate !== 'share' && (
        <RowButton
          icon="filter"
          label={measure.filters ? 'Measure all rows' : 'Measure only some rows'}
          onClick={() => change({ filters: measure.filters ? undefined : [] })}
        />
      )}
    </>
  );
}
