//! Set cover, against enumeration and the proven optima of the OR-Library.

use crate::{SEED, assert_refused, assert_share};
use astragal_evo::cover::{CoverProblem, Layout};
use astragal_evo::{Bits, Population, Stop};
use astragal_gpu_runtime::{Device, Seed};
use astragal_testing::{data, devices, same_on_every_device};
use ndarray::Array2;

/// Costs with ties and zeros, and rows that about one column in `sparsity` covers.
fn instance(seed: Seed, rows: usize, columns: usize, sparsity: u64) -> (Vec<f64>, Vec<Vec<usize>>) {
    let word = |row: usize, column: usize| seed.child(row as u64).child(column as u64).value();
    let covering = |row| {
        (0..columns).filter(|&column| column == row % columns || word(row, column) % sparsity == 0).collect()
    };
    (
        (0..columns).map(|column| (word(rows, column) % 20) as f64 * 0.1).collect(),
        (0..rows).map(covering).collect(),
    )
}

fn covers(rows: &[Vec<usize>], chosen: impl Fn(usize) -> bool) -> bool {
    rows.iter().all(|row| row.iter().any(|&column| chosen(column)))
}

#[test]
fn the_repair_leaves_covers_without_a_redundant_column() {
    for (rows, columns, sparsity) in [(1, 1, 1), (33, 64, 2), (100, 333, 30), (200, 40, 4)] {
        let (costs, lists) = instance(SEED, rows, columns, sparsity);
        let (problem, genome) = (CoverProblem::new(&costs, &lists).unwrap(), Bits::new(columns).unwrap());
        // From no column to all.
        let start = Array2::from_shape_fn((21, columns), |(member, column)| {
            SEED.child(column as u64).value() % 20 < member as u64
        });
        let (repaired, found) = same_on_every_device(|device| {
            let mut members = Population::from_array(device, &genome, &start).unwrap();
            let costs = problem.repair(SEED, &mut members).unwrap();
            (members.to_array().unwrap(), costs)
        });
        for (member, cost) in repaired.rows().into_iter().zip(found) {
            let chosen = || (0..columns).filter(|&column| member[column]);
            assert!(covers(&lists, |column| member[column]));
            assert!(chosen().all(|dropped| !covers(&lists, |column| member[column] && column != dropped)));
            assert!((chosen().map(|column| costs[column]).sum::<f64>() - cost).abs() < 1e-12);
        }
    }
}

#[test]
fn the_repair_draws_from_the_best_few() {
    let problem = CoverProblem::new(&[4.0, 1.0, 9.0, 2.0, 2.0], &[[0, 1, 2, 3, 4]]).unwrap();
    let repaired = same_on_every_device(|device| {
        let mut members =
            Population::from_array(device, &Bits::new(5).unwrap(), &Array2::from_elem((30_000, 5), false))
                .unwrap();
        problem.repair(SEED, &mut members).unwrap();
        members.to_array().unwrap()
    });
    for (column, sevenths) in [0.0, 4.0, 0.0, 2.0, 1.0].into_iter().enumerate() {
        assert_share(
            column,
            repaired.column(column).iter().filter(|&&chosen| chosen).count(),
            30_000,
            sevenths / 7.0,
        );
    }
}

#[test]
fn small_instances_get_the_optimum_of_enumeration() {
    for case in 0..5 {
        let (costs, rows) = instance(SEED.child(case), 25, 14, 5);
        let cost = |set: u32| {
            (0..14).filter(|column| set >> column & 1 == 1).map(|column| costs[column]).sum::<f64>()
        };
        let optimum = (0..1 << 14)
            .filter(|set| covers(&rows, |column| set >> column & 1 == 1))
            .map(cost)
            .fold(f64::MAX, f64::min);
        let problem = CoverProblem::new(&costs, &rows).unwrap();
        let (found, columns, _) = same_on_every_device(|device| {
            let cover = problem.solve(device, SEED, Stop::generations(8)).unwrap();
            (cover.cost, cover.columns.clone(), cover.digest())
        });
        assert!((found - optimum).abs() < 1e-12 && covers(&rows, |column| columns.contains(&column)));
    }
}

#[test]
fn the_or_librarys_optima_are_found() {
    for (name, optimum, allowed) in
        [("41", 429.0, 0.0), ("51", 253.0, 0.0), ("61", 138.0, 0.0), ("a1", 253.0, 2.0), ("b1", 69.0, 0.0)]
    {
        let Some(path) = data(&format!("evo/scp{name}.txt")) else { return };
        let problem = CoverProblem::read(path).unwrap();
        same_on_every_device(|device| problem.solve(device, SEED, Stop::generations(3)).unwrap().digest());
        let cover = problem
            .solve(&devices().pop().unwrap(), SEED, Stop::evaluations(200_000).or_target(optimum + allowed))
            .unwrap();
        assert!((optimum..=optimum + allowed).contains(&cover.cost), "scp{name}: {}", cover.cost);
    }
}

#[test]
fn files_are_read_as_saved_and_mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("a.txt"), text).unwrap();
        CoverProblem::read(folder.path().join("a.txt"))
    };
    for text in [
        "2 3 5 1 1 2 1 2 2 1 3",
        "\u{feff}# two rows\r\n2,3\r\n5.0\t1 1 # costs\r\n\r\n3 2 1 2\r\n2 3\r\n1\r\n",
    ] {
        assert_eq!(
            read(text).unwrap().solve(&Device::cpu(), SEED, Stop::generations(3)).unwrap().columns,
            [1, 2]
        );
    }
    assert_refused(read("2 3\n5 1 1\n2 1 2\n0\n"), "line 4: no column covers row 2");
    assert_refused(read("2 3\n5 1 1\n2 1 4\n"), "line 3: row 1 names column 4, and they count from 1 to 3");
    assert_refused(read("2 3\n5 -1 1\n"), "line 2: column 2 costs -1.0");
    assert_refused(read("2 3\n5 1 1\n2 1 2\n2 1"), "the file ends before entry 2 of the 2 of row 2");
    assert_refused(read("1 1\n5\n1 1\n1 1"), "line 4: \"1\" follows the last of the 1 rows");
    assert_refused(read("1e12 3"), "must be from 1 to 16777216");
    assert_refused(read(""), "the file ends before the number of rows");
    assert_refused(CoverProblem::new(&[1.0], &[vec![0], vec![]]), "no column covers row 1");
}

#[test]
fn both_layouts_give_the_instance_that_was_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.txt");
    let digest = |problem: CoverProblem| {
        let problem = problem.with_population(8).unwrap();
        problem.solve(&Device::cpu(), SEED, Stop::generations(1)).unwrap().digest()
    };
    let list = |entries: &[usize]| String::from_iter(entries.iter().map(|entry| format!(" {}", entry + 1)));
    for seed in 0..10 {
        let (costs, rows) = instance(Seed::new(seed), 7, 12, 5);
        let by_row = costs
            .iter()
            .map(|cost| format!("{cost} "))
            .chain(rows.iter().map(|row| format!("\n{}{}", row.len(), list(row))));
        let by_column = costs.iter().enumerate().map(|(column, cost)| {
            let covered = Vec::from_iter((0..7).filter(|&row| rows[row].contains(&column)));
            format!("{cost} {}{}\n", covered.len(), list(&covered))
        });
        let expected = digest(CoverProblem::new(&costs, &rows).unwrap());
        for (layout, text) in
            [(Layout::ByRow, String::from_iter(by_row)), (Layout::ByColumn, String::from_iter(by_column))]
        {
            std::fs::write(&path, format!("7 12\n{text}")).unwrap();
            assert_eq!(
                [CoverProblem::read(&path), CoverProblem::read_as(&path, layout)]
                    .map(|it| digest(it.unwrap())),
                [expected; 2]
            );
        }
    }
    std::fs::write(&path, "3 2\n5 1 1\n7 1 3\n").unwrap();
    assert_refused(CoverProblem::read(&path), "no column covers row 2");

    let Some(path) = data("evo/rail507.gz") else { return };
    let rail = CoverProblem::read(path).unwrap();
    assert_eq!((rail.rows(), rail.columns()), (507, 63_009));
}

#[test]
fn a_worker_refuses_the_state_of_another_search() {
    use astragal_evo::{Bits, Genetic, Objective, Optimizer};
    use astragal_gpu_runtime::Job;

    fn hand_over<J: Job>(from: &J, to: &J) -> Result<u64, String> {
        let (device, mut state) = (astragal_gpu_runtime::Device::cpu(), from.start());
        let mut go = |job: &J| {
            let mut worker = job.worker(&device)?;
            let rounds = worker.run_rounds(&mut state, 1)?;
            worker.flush(&mut state).map(|()| rounds)
        };
        go(from).and_then(|_| go(to)).map_err(|error| error.to_string())
    }
    let objective = Objective::new(|bits: &[bool]| bits.iter().filter(|&&bit| bit).count() as f64);
    let job = |genes, population| {
        let genome = Bits::new(genes).unwrap();
        let optimizer = Optimizer::genetic(genome, Genetic::suited_to(&genome)).unwrap();
        optimizer
            .with_population(population)
            .unwrap()
            .job(Seed::new(1), &objective, Stop::generations(9))
            .unwrap()
    };
    assert_eq!(hand_over(&job(64, 16), &job(64, 16)), Ok(1));
    // The first has rows of as many words, with bits beyond the last gene.
    for other in [job(33, 16), job(128, 16), job(64, 32)] {
        assert!(hand_over(&job(64, 16), &other).unwrap_err().contains("another genome or population"));
    }
}
