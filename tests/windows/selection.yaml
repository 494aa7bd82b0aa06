# The tests that run on Windows, and under wine with `make test-windows`. Paths are below tests/.
# Under a module, each reason lists the tests that are left out for it.
reasons:
  git: It runs git, or `doctor`, which does. There is no Windows build of git to install beside wine.
  posix: It needs a program such as `sh`, or a fork, a file mode, a named pipe, a variable or a file name that Windows lacks.
  terminal: It needs a real terminal, which pexpect cannot give on Windows.
  links: It makes a symbolic link, or expects one. Wine makes none, and few users of Windows may.
  slow: It takes too long under wine.
  wine: Wine lacks what it needs. It is left out only there.
  real_windows: It would write to the real credential store. It runs only under wine.

tests:
  windows:
  hook/test_hooks.py:
    slow:
      - test_the_guard_denies_or_passes_each_listed_command
    git:
      - test_outside_a_project_only_what_is_l3_destroys_or_is_forbidden_is_stopped
      - test_each_host_is_answered_in_its_own_form
      - test_a_hosts_search_prints_neither_keys_nor_environment_files
    links:
      - test_file_tools_cannot_change_authority_or_read_keys
  hook/test_cache.py:
    posix:
      - test_a_rebuild_that_misses_the_deadline_is_finished_for_the_next_call
    git:
      - test_the_cache_files_of_an_earlier_version_are_ignored
  policy/test_built_in_rules.py:
  policy/test_passphrase.py:
  policy/test_policy.py:
    git:
      - test_the_persons_rules_are_over_the_built_in_ones_but_no_wider_than_written
      - test_an_empty_policy_leaves_the_built_in_rules
      - test_a_lease_on_the_default_branch_is_a_force_push
      - test_the_default_branch_is_known_in_any_folder_and_in_its_worktrees
  policy/test_ratings.py:
  policy/test_targets.py:
    git:
      - test_what_destroys_is_asked_about_outside_projects_too
  hosts/test_connecting.py:
    git:
      - test_connecting_keeps_the_persons_files_and_disconnecting_restores_every_byte
      - test_check_tells_enforced_from_advisory_and_finds_what_will_not_load
    links:
      - test_later_changes_to_rules_and_skills_reach_the_hosts
      - test_hosts_get_copies_where_links_will_not_do
      - test_a_plan_gives_a_hosts_hooks_and_skills_a_line_each_and_diff_prints_them_all
      - test_only_our_key_of_a_declared_server_changes
      - test_a_linked_skill_that_is_saved_with_a_bom_is_repaired_for_the_host_and_its_source_stays
    posix:
      - test_a_servers_secrets_reach_hosts_by_reference
      - test_check_does_not_ask_to_start_a_codex_that_is_not_installed
  hosts/test_servers.py:
    git:
      - test_disabled_tools_reach_each_host_in_its_own_form
      - test_doctor_brings_over_the_limits_that_an_earlier_import_dropped
      - test_doctor_repairs_the_empty_table_that_keeps_codex_from_starting
    posix:
      - test_a_default_works_on_a_host_that_cannot_spell_it
      - test_a_folder_works_on_a_host_that_has_no_key_for_it
  memory/test_files.py:
    posix:
      - test_a_damaged_index_is_built_again_and_a_read_only_one_still_answers
      - test_folders_files_and_indexes_are_the_owners_alone
      - test_a_full_disk_leaves_no_half_entry
    slow:
      - test_parallel_writers_and_kill_9_lose_no_acknowledged_entry
  memory/test_privacy.py:
    posix:
      - test_a_mounted_file_whose_name_is_not_utf8_is_reported
  memory/test_promises.py:
  memory/test_upkeep.py:
    links:
      - test_memorys_own_files_cannot_be_imported_through_another_path
    posix:
      - test_an_entry_is_shown_with_the_day_that_it_was_here
  engine/test_approvals.py:
    posix:
      - test_an_approval_is_used_once
      - test_of_several_processes_with_one_approval_only_one_runs
      - test_l3_needs_the_passphrase_each_time
    terminal:
      - test_a_change_while_the_question_stands_open_is_refused
      - test_a_pipe_or_a_flag_is_not_a_person
      - test_an_open_question_cannot_approve_a_plan_that_was_denied_meanwhile
      - test_an_open_question_does_not_repeat_a_plan_that_ran_meanwhile
    git:
      - test_a_newer_plan_of_the_same_request_takes_the_older_ones_place
      - test_a_plan_that_cannot_be_approved_yet_does_not_hold_up_the_others
  engine/test_audit.py:
  engine/test_crashes.py:
    git:
      - test_files_and_their_commit_stand_or_fall_together
      - test_a_rollback_ends_all_old_or_all_new
    slow:
      - test_the_hosts_files_end_all_old_or_all_new_too
      - "test_a_plan_ends_all_old_or_all_new[1-death]"
      - "test_a_plan_ends_all_old_or_all_new[1-full disk]"
      - "test_a_plan_ends_all_old_or_all_new[2-death]"
      - "test_a_plan_ends_all_old_or_all_new[2-full disk]"
  engine/test_rollback.py:
    links:
      - test_a_link_its_mode_and_its_line_ends_survive_both_ways
    git:
      - test_walking_all_the_way_back_leaves_no_root_and_can_be_taken_back
      - test_a_run_that_later_runs_build_on_cannot_be_rolled_back
      - test_the_persons_files_and_commits_in_a_project_stay
      - test_an_undo_command_does_not_run_once_the_runs_check_has_stopped_holding
      - test_walking_back_names_the_push_that_it_cannot_take_back
    posix:
      - test_undo_commands_run_in_reverse_and_are_read_back
      - test_an_undo_that_exits_0_and_does_nothing_is_not_called_done
      - test_an_l2_undo_needs_its_own_approval
      - test_an_undo_command_does_not_overwrite_a_later_edit_of_a_file_that_it_names
  cli/test_conventions.py:
    git:
      - test_a_reader_that_leaves_does_not_stop_a_run
  connectors/test_connectors.py:
    posix:
      - test_a_connector_that_crashes_or_hangs_while_acting_is_unknown
    links:
      - test_a_note_goes_nowhere_but_into_an_opened_folder
  context/test_context.py:
    links:
      - test_a_link_to_another_projects_file_and_a_secret_stay_out
  routines/test_once_only.py:
    git:
      - test_of_two_synced_devices_only_the_one_that_made_it_fires_until_the_other_adopts_it
      - test_what_two_devices_set_before_they_had_synced_fires_only_on_the_later_one
      - test_a_restored_laptop_is_told_of_the_old_ones_items_and_takes_over_only_what_is_to_come
    posix:
      - test_overlapping_runs_fire_each_thing_once
  routines/test_reminders.py:
    posix:
      - test_the_quick_answer_is_the_commands_own_and_misses_no_edit
  sessions/test_briefing.py:
    git:
      - test_it_has_the_branch_the_work_left_undone_and_what_was_decided
  sessions/test_promoting.py:
    posix:
      - test_a_fix_becomes_a_skill_of_the_project_that_repeats_it
      - test_what_only_powershell_can_run_stays_powershell_in_the_skill
  sessions/test_records.py:
    git:
      - test_a_pasted_secret_is_stored_nowhere
      - test_another_project_sees_none_of_it
      - test_a_session_shows_its_approvals_and_checkpoints
      - test_records_are_synced_only_if_the_person_says_so
      - test_an_unregistered_repository_keeps_its_sessions_to_itself_and_takes_them_into_its_project
  sessions/test_transcripts.py:
  skills/test_checking.py:
    links:
      - "test_a_skill_past_its_limits_is_refused[link]"
  workspace/test_editing.py:
  workspace/test_encodings.py:
  workspace/test_example_keys.py:
  workspace/test_parsing.py:
  workspace/test_reading.py:
    git:
      - test_a_whole_root_saved_in_another_form_gives_the_same_answers
    posix:
      - test_a_pipe_in_a_files_place_does_not_hang
      - test_machine_state_is_where_platformdirs_puts_it
  workspace/test_secret_files.py:
    links:
      - test_a_link_is_judged_by_what_it_leads_to
    posix:
      - test_a_folder_and_a_pipe_are_not_files_of_secrets
  windows/test_files.py:
    wine:
      - test_nothing_is_removed_or_read_through_a_junction
    real_windows:
      - test_a_long_secret_comes_back_whole_from_the_credential_store
