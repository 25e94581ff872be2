"""The default strategy, `auto`, and the parts that it uses when there is no estimator.

- `adaptation` chooses the fitness for the job, and the parts that the fitness recommends.
- `margin` is that fitness for 1-nearest-neighbour. Binding it to a table runs the pilot.
- `pilot` decides how far the table can shrink, by comparing options on held-out rows.
- `trial` tries those options in one fold, with `relief` to rank columns and `local_search` to
  choose rows.
- `guided` has the operators, which start from the pilot's plan and mutate and improve children.
- `sampling` says which rows are distinct and what each counts for.
"""
